// Which lambdas can go to another process, and how they become closures of the C interface.
#pragma once

#include <claims/error.hpp>

#include <cstddef>
#include <cstring>
#include <optional>
#include <type_traits>

namespace claims
{

/** A value as bytes: for a type that cannot be shown to travel, such as one with a union. */
template <class T> class packed
{
    static_assert(std::is_trivially_copyable_v<T>, "only a trivially copyable type can be packed");

  public:
    packed() = default;

    packed(const T &value)
    {
        std::memcpy(bytes_, &value, sizeof value);
    }

    T operator*() const
    {
        return __builtin_bit_cast(T, bytes_);
    }

  private:
    unsigned char bytes_[sizeof(T)] = {};
};

/**
 * Marks a lambda that may capture anything, for a call that waits for it. All its activities then
 * share it. At a place in another process the call fails with CLAIM_INVALID.
 */
template <class F> struct in_process : F {
    explicit in_process(F body) : F(std::move(body))
    {
    }
};

namespace detail
{

template <std::size_t size> struct zeroes {
    unsigned char bytes[size];
};

// GCC takes no bit cast to a scalar for a constant here.
template <class T> struct as_member {
    T value;
};

// A bit cast is a constant only for a type with no pointer, reference or union in it.
template <class T, class = void> inline constexpr bool has_no_pointer = false;
template <class T>
inline constexpr bool has_no_pointer<
    T, std::enable_if_t<(static_cast<void>(__builtin_bit_cast(as_member<T>, zeroes<sizeof(T)>{})),
                         true)>> = true;

template <class T>
inline constexpr bool is_bytes = std::is_trivially_copyable_v<T> &&
                                 alignof(T) <= alignof(std::max_align_t);

template <class F> inline constexpr bool is_in_process = false;
template <class F> inline constexpr bool is_in_process<in_process<F>> = true;

} // namespace detail

/** Whether a copy of its bytes means the same in another process. */
template <class T>
inline constexpr bool can_travel = detail::is_bytes<T> &&detail::has_no_pointer<T>;

namespace detail
{

template <class F> constexpr void require_travel()
{
    static_assert(can_travel<F>,
                  "this cannot travel to another process: capture plain values by copy, with no "
                  "pointer or reference; or see claims::in_process and claims::packed");
}

// The size of the closure that stands for an F. With 0, the library passes its address.
template <class F> constexpr std::size_t travelling_size()
{
    if constexpr (!is_in_process<F>)
        require_travel<F>();
    return is_in_process<F> ? 0 : sizeof(F);
}

template <class F> void call(void *body)
{
    run_activity(*static_cast<F *>(body));
}

// Calls `send(fn, arg, size)`, which waits for the closure and copies its bytes back.
template <std::size_t size, class F, class Send> auto call_for_result(F &body, Send send)
{
    using result = std::decay_t<std::invoke_result_t<F &>>;
    if constexpr (std::is_void_v<result>) {
        check(send(call<F>, &body, size));
    } else if constexpr (size == 0) {
        std::optional<result> value;
        auto keep = [&] { value.emplace(body()); };
        check(send(call<decltype(keep)>, &keep, 0));
        return result(std::move(*value));
    } else {
        require_travel<result>();
        struct closure {
            F body;
            packed<result> value;
            void operator()()
            {
                value = body();
            }
        } sent{body, {}};
        check(send(call<closure>, &sent, sizeof sent));
        return *sent.value;
    }
}

} // namespace detail
} // namespace claims
