/* The time constants of runtime/observe/. */
#pragma once

/* Writing a span takes about this long, so shorter ones would mostly show the tracing. */
enum { SHORTEST_SPAN_NS = 1000 };
