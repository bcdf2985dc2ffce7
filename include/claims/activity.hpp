// Finishes, activities, loops and teams. An exception that leaves an activity is thrown again by
// the finish or call that waits for it: the first one, if there are several.
#pragma once

#include <claims/claim.hpp>

#include <complex>
#include <cstdint>

namespace claims
{

/** Waits, at the end of its scope, for the activities that were started within that. */
class finish
{
  public:
    finish() noexcept
    {
        claim_finish_begin(&scope_);
    }

    finish(const finish &) = delete;
    finish &operator=(const finish &) = delete;

    /** Throws an activity's failure, unless another exception is already on its way. */
    ~finish() noexcept(false)
    {
        const claim_status status = claim_finish_end(&scope_);
        if (__builtin_expect(status != CLAIM_OK, 0))
            fail(status);
    }

  private:
    [[gnu::cold, gnu::noinline]] void fail(claim_status status) const
    {
        if (detail::uncaught_exceptions() == exceptions_)
            check(status);
    }

    claim_scope scope_;
    unsigned exceptions_ = detail::uncaught_exceptions();
};

/** Start `body()` at this place. It may capture anything that lives until the finish ends. */
template <class F> void async(F body)
{
    if constexpr (detail::is_bytes<F>) {
        claim_async(detail::call<F>, &body, sizeof body);
    } else {
        const auto call_and_delete = [](void *arg) {
            const std::unique_ptr<F> own(static_cast<F *>(arg));
            detail::run_activity(*own);
        };
        if (claim_here().id == 0)
            throw error(CLAIM_INVALID, "claims::async was called outside any claim");
        claim_async(call_and_delete, new F(std::move(body)), 0);
    }
}

/** Start `body()` at another place. */
template <class F> void at_async(place where, const F &body)
{
    detail::require_travel<F>();
    claim_at_async(where, detail::call<F>, &body, sizeof body);
}

/** Start `body()` at whichever place of this claim takes it. */
template <class F> void async_anywhere(const F &body)
{
    detail::require_travel<F>();
    claim_async_anywhere(detail::call<F>, &body, sizeof body);
}

/** One of `events`. It can travel. */
using event = claim_event;

/** Events, numbered from 0, that last until the end of its scope. */
class events
{
  public:
    explicit events(std::size_t count)
    {
        check(claim_events_create(count, &handle_));
    }

    events(const events &) = delete;
    events &operator=(const events &) = delete;

    ~events()
    {
        claim_events_destroy(handle_);
    }

    event operator[](std::size_t index) const noexcept
    {
        return {handle_, index};
    }

  private:
    claim_events handle_{};
};

inline void post(event which) noexcept
{
    claim_event_post(which);
}

inline void wait(event which)
{
    check(claim_event_wait(which));
}

/** Start `body()` at this place once all of `needs` are posted. It may capture references. */
template <class F> void async_after(const std::vector<event> &needs, const F &body)
{
    static_assert(detail::is_bytes<F>, "an activity that may never start cannot own anything: "
                                       "capture references and plain values");
    claim_async_after(needs.data(), needs.size(), detail::call<F>, &body, sizeof body);
}

/** Run `body()` at a place, wait for all that it starts, and return its result. */
template <class F> auto at(place where, F body)
{
    return detail::call_for_result<detail::travelling_size<F>()>(
        body, [where](claim_fn *fn, void *arg, std::size_t size) {
            return claim_at(where, fn, arg, size);
        });
}

/** `body(i)` for each index of [begin, end), on the cores of this place. */
template <class F> void parallel_for(std::size_t begin, std::size_t end, const F &body)
{
    const auto piece = [](std::size_t from, std::size_t to, void *arg) {
        const F &call = **static_cast<const F **>(arg);
        detail::run_activity([&] {
            for (std::size_t i = from; i < to; i++)
                call(i);
        });
    };
    const F *address = &body; // a function's does not convert to void *
    check(claim_for(begin, end, piece, static_cast<void *>(&address)));
}

/** The sum of `term(i)` over [begin, end), the same on any number of cores. */
template <class F> double sum(std::size_t begin, std::size_t end, const F &term)
{
    const auto piece = [](std::size_t from, std::size_t to, void *arg) {
        const F &call = **static_cast<const F **>(arg);
        double partial = 0;
        detail::run_activity([&] {
            for (std::size_t i = from; i < to; i++)
                partial += call(i);
        });
        return partial;
    };
    double total;
    const F *address = &term;
    check(claim_sum(begin, end, piece, static_cast<void *>(&address), &total));
    return total;
}

/** Folds `term(i)` over [begin, end) with `combine(left, right)`, in an order that is fixed. */
template <class T, class F, class Combine>
T reduce(std::size_t begin, std::size_t end, T identity, const F &term, const Combine &combine)
{
    static_assert(detail::is_bytes<T>, "a partial result must be trivially copyable");
    using both = std::pair<const F &, const Combine &>;
    claim_reduction reduction{};
    reduction.size = sizeof(T);
    reduction.body = [](std::size_t from, std::size_t to, void *partial, void *arg) {
        const both &calls = *static_cast<const both *>(arg);
        detail::run_activity([&] {
            T value = *static_cast<T *>(partial);
            for (std::size_t i = from; i < to; i++)
                value = calls.second(value, calls.first(i));
            *static_cast<T *>(partial) = value;
        });
    };
    reduction.combine = [](void *left, const void *right, void *arg) {
        T &value = *static_cast<T *>(left);
        detail::run_activity([&] {
            value = static_cast<const both *>(arg)->second(value, *static_cast<const T *>(right));
        });
    };
    both calls(term, combine);
    check(claim_reduce(begin, end, &reduction, &identity, &calls));
    return identity;
}

/** The element type that stands for T. */
template <class T> constexpr claim_type type_of()
{
    if constexpr (std::is_same_v<T, double>)
        return CLAIM_F64;
    else if constexpr (std::is_same_v<T, float>)
        return CLAIM_F32;
    else if constexpr (std::is_same_v<T, std::complex<double>>)
        return CLAIM_C128;
    else if constexpr (std::is_same_v<T, std::complex<float>>)
        return CLAIM_C64;
    else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8)
        return claim_type((std::is_signed_v<T> ? CLAIM_I8 : CLAIM_U8) + __builtin_ctz(sizeof(T)));
    else
        return CLAIM_RECORD;
}

/** Run `body()` once on each core of this claim, and wait. */
template <class F> void team(F body)
{
    check(claim_team(detail::call<F>, &body, detail::travelling_size<F>()));
}

/** Combine a value from every member of the team, and give each the result. */
template <class T> T all_reduce(T value, claim_op op = CLAIM_SUM)
{
    check(claim_all_reduce(&value, 1, type_of<T>(), op));
    return value;
}

} // namespace claims
