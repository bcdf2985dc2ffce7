#pragma once

#include <bench.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>

struct pinner : tbb::task_scheduler_observer {
    using task_scheduler_observer::task_scheduler_observer;

    void on_scheduler_entry(bool /*is_worker*/) override
    {
        bench_pin(static_cast<unsigned>(tbb::this_task_arena::current_thread_index()));
    }
};

inline void run_in_pinned_arena(int cores, void (*body)(void *arg), void *arg)
{
    tbb::task_arena arena(cores);
    pinner observer(arena);
    observer.observe();
    arena.execute([=] { body(arg); });
    observer.observe(false);
}
