#include "toolpath.h"

double toolpath_length(const struct toolpath *path)
{
    return path->strokes[path->count - 1].end;
}

struct path_point toolpath_at(const struct toolpath *path, double distance)
{
    size_t low = 0;
    size_t high = path->count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (path->strokes[middle].end < distance)
            low = middle + 1;
        else
            high = middle;
    }
    const struct stroke *stroke = &path->strokes[low];
    double along = (distance - stroke->start) / (stroke->end - stroke->start);
    return (struct path_point){stroke->from.x + along * (stroke->to.x - stroke->from.x),
                               stroke->from.y + along * (stroke->to.y - stroke->from.y)};
}
