// Constraints and claims. The calls mean what they do in C, and throw where those fail.
#pragma once

#include <claims/closure.hpp>

#include <memory>
#include <vector>

namespace claims
{

using place = claim_place;

/** Text such as "cores(1,all)" converts to one. In a time-step loop, make it once. */
class constraint
{
  public:
    /** Takes over what a constructor of the C interface has returned. */
    explicit constraint(claim_constraint *made) : own_(made, claim_constraint_free)
    {
        check(made != nullptr ? CLAIM_OK : CLAIM_INVALID);
    }

    constraint(const char *text) : constraint(claim_constraint_parse(text))
    {
    }

    constraint(const std::string &text) : constraint(text.c_str())
    {
    }

    const claim_constraint *get() const noexcept
    {
        return own_.get();
    }

  private:
    std::shared_ptr<claim_constraint> own_;
};

/** The places that a two-phase change adds and removes. */
struct change {
    std::vector<place> arriving, leaving;
};

/** A claim that something else owns. It is a plain value, which can travel. */
class claim_ref
{
  public:
    explicit constexpr claim_ref(claim_t handle) noexcept : handle_(handle)
    {
    }

    claim_t handle() const noexcept
    {
        return handle_;
    }

    unsigned cores() const noexcept
    {
        return claim_cores(handle_);
    }

    /** Home comes first. */
    std::vector<place> places() const
    {
        return listed(claim_places, claim_nth_place, handle_);
    }

    /** Run @p body at the home place, wait for all that it starts, and return its result. */
    template <class F> auto infect(F body) const
    {
        return detail::call_for_result<0>(body, [this](claim_fn *fn, void *arg, std::size_t size) {
            return claim_infect(handle_, fn, arg, size);
        });
    }

    /** A sticky change: every place stays. */
    void reinvade(const constraint &want) const
    {
        check(claim_reinvade(handle_, want.get()));
    }

    /** A change in which places may leave. */
    void reinvade_with(const constraint &want) const
    {
        check(claim_reinvade_with(handle_, want.get(), nullptr, nullptr));
    }

    /** The same, with `between(const change &)` if places come or go. Its exception cancels. */
    template <class F> void reinvade_with(const constraint &want, F between) const
    {
        struct state {
            F &between;
            std::exception_ptr thrown;
        } shared{between, nullptr};
        const auto call = [](const claim_change *under_way, void *arg) {
            auto &own = *static_cast<state *>(arg);
            try {
                own.between(
                    change{listed(claim_change_arriving, claim_change_nth_arriving, under_way),
                           listed(claim_change_leaving, claim_change_nth_leaving, under_way)});
                return CLAIM_OK;
            } catch (...) {
                own.thrown = std::current_exception();
                return CLAIM_FAILED;
            }
        };
        const claim_status status = claim_reinvade_with(handle_, want.get(), call, &shared);
        if (shared.thrown)
            std::rethrow_exception(shared.thrown);
        check(status);
    }

    /** Spread all arrays over the places as they are now. */
    void rebalance() const
    {
        check(claim_rebalance(handle_));
    }

  private:
    template <class Of>
    static std::vector<place> listed(unsigned (*count)(Of), place (*nth)(Of, unsigned), Of of)
    {
        std::vector<place> all(count(of));
        for (unsigned i = 0; i < all.size(); i++)
            all[i] = nth(of, i);
        return all;
    }

    claim_t handle_;
};

/** Invades when it is made, and retreats when it goes out of scope. Its arrays end with it. */
class claim : public claim_ref
{
  public:
    explicit claim(const constraint &want) : claim_ref(invade(want))
    {
    }

    claim(claim &&other) noexcept : claim_ref(std::exchange<claim_ref>(other, claim_ref(claim_t{})))
    {
    }

    claim &operator=(claim &&) = delete;

    /** As with std::thread, the program ends if activities still run: they may use its scope. */
    ~claim()
    {
        if (handle().id != 0 && claim_retreat(handle()) == CLAIM_BUSY) {
            (void)std::fprintf(stderr, "claims: a claim went out of scope: %s\n", claim_error());
            std::terminate();
        }
    }

  private:
    static claim_t invade(const constraint &want)
    {
        claim_t made;
        check(claim_invade(want.get(), &made));
        return made;
    }
};

/** The claim and the place of the running activity. */
inline claim_ref current() noexcept
{
    return claim_ref(claim_current());
}

inline place here() noexcept
{
    return claim_here();
}

/**
 * Run `int app()` outside any claim; under an MPI launcher on rank 0 only, with claims that span
 * the job. An exception that leaves it is printed, and gives 1.
 */
template <class F> int job_main(int argc, char **argv, F app)
{
    static F *running;
    running = &app;
    const int result = claim_job_main(argc, argv, [](int, char **) {
        try {
            return (*running)();
        } catch (const std::exception &failure) {
            (void)std::fprintf(stderr, "%s\n", failure.what());
            return EXIT_FAILURE;
        } catch (...) {
            (void)std::fputs("the program threw something that is no std::exception\n", stderr);
            return EXIT_FAILURE;
        }
    });
    running = nullptr;
    return result;
}

} // namespace claims
