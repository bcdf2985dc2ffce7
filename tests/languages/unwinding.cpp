// Usage: unwinding for|async|team|array|infect
// Throws through a call of the C interface, inside a handler that must never be reached.
#include <claims.h>

#include <exception>
#include <string>
#include <unistd.h>

static void throw_one(void *)
{
    throw 1;
}

static void call(const std::string &name)
{
    if (name == "for") {
        claim_for(
            0, 100, [](size_t, size_t, void *) { throw 1; }, nullptr);
    } else if (name == "async") {
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async(throw_one, nullptr, 0);
        claim_finish_end(&scope);
    } else if (name == "team") {
        claim_team(throw_one, nullptr, 0);
    } else if (name == "infect") {
        claim_infect(claim_current(), throw_one, nullptr, 0);
    } else {
        claim_array_spec spec{};
        spec.type = CLAIM_F64, spec.dims = 1, spec.shape[0] = 100;
        claim_array array;
        claim_check(claim_array_create(claim_current(), &spec, &array));
        claim_array_for(
            1, &array, [](const claim_part *, void *) { throw 1; }, nullptr, 0);
    }
}

int main(int argc, char **argv)
{
    std::set_terminate([] { _exit(3); });
    return claim_main(argc, argv, [](int, char **words) {
        try {
            call(words[1]);
        } catch (int) {
            _exit(2);
        }
        return 0;
    });
}
