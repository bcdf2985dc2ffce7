// It compiles as it is. With WRONG, each further line is refused.
#include <claims.hpp>

struct node {
    int value;
    node *next;
};

void send(claims::place place, const claims::array<double> &array)
{
    [[maybe_unused]] int number = 1, *pointer = &number;
    [[maybe_unused]] const std::string text = "text";
    [[maybe_unused]] const node first{};
    claims::at(place, [number, array] { return array.get({0}) + number; });
#ifdef WRONG
    claims::at(place, [&number] { number++; });
    claims::at_async(place, [pointer] { ++*pointer; });
    claims::team([text] { std::puts(text.c_str()); });
    claims::for_parts([first](const auto &part) { part(0) = first.value; }, array);
    claims::at(place, [] { return "a pointer"; });
#endif
}
