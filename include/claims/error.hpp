// Statuses as exceptions, and the way of an exception from an activity to its finish.
#pragma once

#include <claims.h>

#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace claims
{

/** A call that failed. With CLAIM_FAILED, it may stand for an exception in another process. */
class error : public std::runtime_error
{
  public:
    error(claim_status status, const std::string &why) : std::runtime_error(why), status_(status)
    {
    }

    claim_status status() const noexcept
    {
        return status_;
    }

  private:
    claim_status status_;
};

namespace detail
{

// A failure travels as text. So the exception stays here, and the text ends with its number.
class thrown_exceptions
{
  public:
    static constexpr char mark[] = " [exception ";

    // Returns the text for claim_fail(), within the 511 bytes that it keeps.
    std::string add(std::exception_ptr exception, const char *what)
    {
        const std::lock_guard lock(mutex_);
        if (exceptions_.size() == most_kept)
            exceptions_.erase(exceptions_.begin());
        exceptions_.emplace(++last_, std::move(exception));
        char text[512];
        (void)std::snprintf(text, sizeof text, "%.400s%s%" PRIx64 "]", what, mark, last_);
        return text;
    }

    // Null if it was thrown in another process.
    std::exception_ptr take(std::uint64_t number)
    {
        const std::lock_guard lock(mutex_);
        auto entry = exceptions_.extract(number);
        return entry ? entry.mapped() : nullptr;
    }

  private:
    // Nobody takes one that came second to its finish, or whose finish is in another process.
    static constexpr std::size_t most_kept = 1024;

    std::mutex mutex_;
    std::map<std::uint64_t, std::exception_ptr> exceptions_;
    // The numbers of two processes must not meet, so each begins at a scrambled time.
    std::uint64_t last_ =
        static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()) *
            0x9e3779b97f4a7c15 >>
        1;
};

// Never destroyed, since activities may still run while the program exits.
CLAIM_EXPORT inline thrown_exceptions &thrown()
{
    static auto *const all = new thrown_exceptions;
    return *all;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void raise(claim_status status)
{
    std::string why = claim_error();
    if (const auto at = why.rfind(thrown_exceptions::mark); at != std::string::npos) {
        const char *number = &why[at + sizeof thrown_exceptions::mark - 1];
        if (const std::exception_ptr original = thrown().take(std::strtoull(number, nullptr, 16)))
            std::rethrow_exception(original);
        why.erase(at);
    }
    throw error(status, why);
}

// In a handler: make the exception the running activity's failure.
[[gnu::cold, gnu::noinline]] inline void fail_with_exception() noexcept
{
    if (claim_has_failed())
        return;
    const auto fail = [](claim_status status, const char *what) {
        claim_fail(status, thrown().add(std::current_exception(), what).c_str());
    };
    try {
        try {
            throw;
        } catch (const error &failure) {
            fail(failure.status(), failure.what());
        } catch (const std::exception &failure) {
            fail(CLAIM_FAILED, failure.what());
        } catch (...) {
            fail(CLAIM_FAILED, "an activity threw something that is no std::exception");
        }
    } catch (const std::bad_alloc &) {
        claim_fail(CLAIM_NO_MEMORY, "an activity threw, and there is no memory to say what");
    }
}

// The Itanium C++ ABI's record of a thread's exceptions.
struct exception_globals {
    void *caught;
    unsigned uncaught;
};

exception_globals *find_exception_globals() noexcept __asm__("__cxa_get_globals");

// std::uncaught_exceptions() makes two calls into libraries, which cost as much as a finish.
inline unsigned uncaught_exceptions() noexcept
{
    if (__builtin_expect(claim_private_exceptions == nullptr, 0))
        claim_private_exceptions = find_exception_globals();
    return static_cast<const exception_globals *>(claim_private_exceptions)->uncaught;
}

template <class F> inline void run_activity(F &&body) noexcept
{
    try {
        body();
    } catch (...) {
        fail_with_exception();
    }
}

} // namespace detail

/** Unless @p status is CLAIM_OK, throw what the failed activity threw, or else a claims::error. */
inline void check(claim_status status)
{
    if (__builtin_expect(status != CLAIM_OK, 0))
        detail::raise(status);
}

} // namespace claims
