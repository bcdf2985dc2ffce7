// Claims for C++17: scoped objects, lambdas, typed arrays and exceptions. It is all in headers.
#pragma once

#include <claims/activity.hpp>
#include <claims/array.hpp>
#include <claims/claim.hpp>
