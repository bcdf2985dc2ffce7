/* Typed spawn and sync, for recursion. A call that no other core has taken is a direct call.
 *
 *     static long fib(int n);
 *     CLAIM_TASK(long, fib, int);
 *
 *     static long fib(int n)
 *     {
 *         if (n < 2)
 *             return n;
 *         fib_task first;
 *         fib_spawn(&first, n - 1);
 *         const long second = fib(n - 2);
 *         return fib_sync(&first) + second;
 *     }
 *
 * The activity that spawns a task must sync it exactly once, and keep it where it is until then.
 * Syncs may come in any order, and are quickest newest first. A sync may also wait for activities
 * that were started since the spawn. A failure goes to the finish around the spawn. Outside any
 * claim, the sync makes the call. */
#pragma once

#include <claims/types.h>

/**
 * For a function that is already declared, with 1 to 8 parameters of the types listed, define:
 *
 *     NAME_task                                   holds the arguments and the result
 *     void NAME_spawn(NAME_task *, arguments...)  lets any idle core of this place make the call
 *     RESULT NAME_sync(NAME_task *)               makes the call, or waits for whoever took it
 */
#define CLAIM_TASK(result_type, name, ...)                                                         \
    CLAIM_PRIVATE_TASK(name, __typeof__(result_type) result;, task->result =, __VA_ARGS__)         \
    CLAIM_PRIVATE_INLINE __typeof__(result_type) name##_sync(name##_task *task)                    \
    {                                                                                              \
        if (claim_private_take_back(&task->base))                                                  \
            return name(CLAIM_PRIVATE_EACH(CLAIM_PRIVATE_PASS, __VA_ARGS__));                      \
        return task->result;                                                                       \
    }                                                                                              \
    struct name##_task

/** The same for a function that returns nothing. */
#define CLAIM_VOID_TASK(name, ...)                                                                 \
    CLAIM_PRIVATE_TASK(name, , , __VA_ARGS__)                                                      \
    CLAIM_PRIVATE_INLINE void name##_sync(name##_task *task)                                       \
    {                                                                                              \
        if (claim_private_take_back(&task->base))                                                  \
            name(CLAIM_PRIVATE_EACH(CLAIM_PRIVATE_PASS, __VA_ARGS__));                             \
    }                                                                                              \
    struct name##_task

/* Nothing named claim_private or CLAIM_PRIVATE is for programs. It is compiled into them, so the
 * layouts belong to the library's ABI. For C++, claims::task is at the end. */

typedef struct claim_task {
    struct claim_task *older;
    claim_fn *start;
    uint64_t end;
    void *scope, *waiter;
} claim_task;

struct __attribute__((may_alias)) claim_private_worker {
    claim_task *newest;
    int64_t floor;
    unsigned char rest_of_deque[176];
    const uint32_t *notices;
};

enum { CLAIM_PRIVATE_RECALLED = 1 };

#ifdef __cplusplus
extern "C" {
#endif
extern __thread void *claim_private_self
    __attribute__((visibility("default"), tls_model("initial-exec")));
/* For <claims.hpp>. In the program, it would count as thread data and fix OpenMP's team sizes. */
extern __thread void *claim_private_exceptions
    __attribute__((visibility("default"), tls_model("initial-exec")));
#ifdef __cplusplus
}
#endif

CLAIM_API void claim_private_spawn(claim_task *task) __attribute__((cold));
CLAIM_API bool claim_private_sync(claim_task *task) __attribute__((cold));
CLAIM_API void claim_private_run(claim_task *task, claim_fn *call);

#define CLAIM_PRIVATE_INLINE static inline __attribute__((always_inline, unused))
#define CLAIM_PRIVATE_RARE(condition) __builtin_expect(!!(condition), 0)
#define CLAIM_PRIVATE_LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_RELAXED)
#ifdef __cplusplus
#define CLAIM_PRIVATE_CAST(type, pointer) static_cast<type>(pointer)
#else
#define CLAIM_PRIVATE_CAST(type, pointer) ((type)(pointer))
#endif

/* A worker's tasks form a list. Both ends store its head and then read the floor, with no fence
 * between. A thief makes the floor negative, and if the owner does not answer, has the kernel run
 * the fence for it. */
CLAIM_PRIVATE_INLINE bool claim_private_set_newest(struct claim_private_worker *self,
                                                   claim_task *task)
{
    __atomic_store_n(&self->newest, task, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return CLAIM_PRIVATE_LOAD(&self->floor) >= 0;
}

CLAIM_PRIVATE_INLINE void claim_private_push(claim_task *task, claim_fn *start)
{
    struct claim_private_worker *self =
        CLAIM_PRIVATE_CAST(struct claim_private_worker *, claim_private_self);
    task->older = CLAIM_PRIVATE_LOAD(&self->newest);
    task->start = start;
    if (CLAIM_PRIVATE_RARE(!claim_private_set_newest(self, task)))
        claim_private_spawn(task);
}

/* True if the caller is to make the call; false once someone else has. */
CLAIM_PRIVATE_INLINE bool claim_private_take_back(claim_task *task)
{
    struct claim_private_worker *self =
        CLAIM_PRIVATE_CAST(struct claim_private_worker *, claim_private_self);
    if (!CLAIM_PRIVATE_RARE(CLAIM_PRIVATE_LOAD(&self->newest) != task) &&
        !CLAIM_PRIVATE_RARE(CLAIM_PRIVATE_LOAD(CLAIM_PRIVATE_LOAD(&self->notices)) &
                            CLAIM_PRIVATE_RECALLED)) {
        if (!CLAIM_PRIVATE_RARE(!claim_private_set_newest(self, task->older)))
            return true;
        __atomic_store_n(&self->newest, task, __ATOMIC_RELEASE);
    }
    return claim_private_sync(task);
}

#define CLAIM_PRIVATE_TASK(name, result_field, keep_result, ...)                                   \
    typedef struct name##_task {                                                                   \
        claim_task base;                                                                           \
        CLAIM_PRIVATE_FIELDS(CLAIM_PRIVATE_FIELD, __VA_ARGS__)                                     \
        result_field                                                                               \
    } name##_task;                                                                                 \
    static void name##_private_call(void *arg)                                                     \
    {                                                                                              \
        name##_task *task = CLAIM_PRIVATE_CAST(name##_task *, arg);                                \
        keep_result name(CLAIM_PRIVATE_EACH(CLAIM_PRIVATE_PASS, __VA_ARGS__));                     \
    }                                                                                              \
    static void name##_private_run(void *arg)                                                      \
    {                                                                                              \
        claim_private_run(CLAIM_PRIVATE_CAST(claim_task *, arg), name##_private_call);             \
    }                                                                                              \
    CLAIM_PRIVATE_INLINE void name##_spawn(                                                        \
        name##_task *task, CLAIM_PRIVATE_EACH(CLAIM_PRIVATE_PARAMETER, __VA_ARGS__))               \
    {                                                                                              \
        CLAIM_PRIVATE_FIELDS(CLAIM_PRIVATE_KEEP, __VA_ARGS__)                                      \
        claim_private_push(&task->base, name##_private_run);                                       \
    }

#define CLAIM_PRIVATE_PARAMETER(type, name) __typeof__(type) name
#define CLAIM_PRIVATE_FIELD(type, name) CLAIM_PRIVATE_PARAMETER(type, name);
#define CLAIM_PRIVATE_KEEP(type, name) task->name = name;
#define CLAIM_PRIVATE_PASS(type, name) task->name

/* Apply `m` to each type and a name for it, with commas between them or without. */
#define CLAIM_PRIVATE_COMMA() ,
#define CLAIM_PRIVATE_NOTHING()
#define CLAIM_PRIVATE_EACH(m, ...) CLAIM_PRIVATE_MAP(m, CLAIM_PRIVATE_COMMA, __VA_ARGS__)
#define CLAIM_PRIVATE_FIELDS(m, ...) CLAIM_PRIVATE_MAP(m, CLAIM_PRIVATE_NOTHING, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP(m, s, ...)                                                               \
    CLAIM_PRIVATE_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_NINTH(a, b, c, d, e, f, g, h, count, ...) CLAIM_PRIVATE_MAP_##count
#define CLAIM_PRIVATE_MAP_1(m, s, t) m(t, argument1)
#define CLAIM_PRIVATE_MAP_2(m, s, t, ...) m(t, argument2) s() CLAIM_PRIVATE_MAP_1(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_3(m, s, t, ...) m(t, argument3) s() CLAIM_PRIVATE_MAP_2(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_4(m, s, t, ...) m(t, argument4) s() CLAIM_PRIVATE_MAP_3(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_5(m, s, t, ...) m(t, argument5) s() CLAIM_PRIVATE_MAP_4(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_6(m, s, t, ...) m(t, argument6) s() CLAIM_PRIVATE_MAP_5(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_7(m, s, t, ...) m(t, argument7) s() CLAIM_PRIVATE_MAP_6(m, s, __VA_ARGS__)
#define CLAIM_PRIVATE_MAP_8(m, s, t, ...) m(t, argument8) s() CLAIM_PRIVATE_MAP_7(m, s, __VA_ARGS__)

#if defined(__cplusplus) && __cplusplus >= 201703L
extern "C++" {
#include <exception>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>

namespace claims
{

/**
 * A spawned call: `claims::task first([=] { return fib(n - 1); });` or `claims::task first(fib, n -
 * 1);`, and later `first.sync()`, once. The function and its arguments are copied. sync() throws
 * what the call threw. The destructor of a task that was not synced makes the call or waits for
 * it, and drops its result or exception.
 */
template <class Function, class... Arguments> class task : claim_task
{
  public:
    using result_type = std::decay_t<std::invoke_result_t<Function, Arguments...>>;

    __attribute__((always_inline)) explicit task(Function function, Arguments... arguments)
        : function_(std::move(function)), arguments_(std::move(arguments)...)
    {
        claim_private_push(this, run);
    }

    task(const task &) = delete;
    task &operator=(const task &) = delete;

    __attribute__((always_inline)) ~task()
    {
        if (CLAIM_PRIVATE_RARE(!synced_))
            abandon();
    }

    __attribute__((always_inline)) result_type sync()
    {
        synced_ = true;
        if (claim_private_take_back(this))
            return invoke();
        return collect();
    }

  private:
    using stored_type = std::conditional_t<std::is_void_v<result_type>, char, result_type>;

    /* Built only if the call is made elsewhere. */
    union task_outcome {
        task_outcome()
        {
        } // NOLINT(modernize-use-equals-default): it would be deleted
        ~task_outcome()
        {
        } // NOLINT(modernize-use-equals-default)
        stored_type value;
        std::exception_ptr exception;
    };

    result_type invoke()
    {
        return std::apply(std::move(function_), std::move(arguments_));
    }

    void keep_value()
    {
        if constexpr (std::is_void_v<result_type>)
            invoke();
        else
            new (&outcome_.value) stored_type(invoke());
    }

    static void call(void *arg) noexcept
    {
        task *self = static_cast<task *>(static_cast<claim_task *>(arg));
        self->threw_ = false;
#ifdef __cpp_exceptions
        try {
            self->keep_value();
        } catch (...) {
            new (&self->outcome_.exception) std::exception_ptr(std::current_exception());
            self->threw_ = true;
        }
#else
        self->keep_value();
#endif
    }

    static void run(void *arg) noexcept
    {
        claim_private_run(static_cast<claim_task *>(arg), call);
    }

    struct outcome_guard {
        task *owner;
        ~outcome_guard()
        {
            if (owner->threw_)
                owner->outcome_.exception.~exception_ptr();
            else
                owner->outcome_.value.~stored_type();
        }
    };

    __attribute__((noinline)) result_type collect()
    {
        const outcome_guard guard{this};
        if (threw_)
            std::rethrow_exception(outcome_.exception);
        if constexpr (!std::is_void_v<result_type>)
            return std::move(outcome_.value);
    }

    __attribute__((noinline)) void abandon() noexcept
    {
        if (claim_private_take_back(this))
            call(static_cast<claim_task *>(this));
        const outcome_guard guard{this};
    }

    Function function_;
    std::tuple<Arguments...> arguments_;
    task_outcome outcome_;
    bool synced_ = false;
    bool threw_;
};

} // namespace claims
}
#endif
