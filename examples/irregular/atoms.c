#include "atoms.h"

static const double CUTOFF = 2.5, TIME_STEP = 0.004, DRIFT = 8;

/* In [0, 1), and the same for the same number. */
static double noise(uint64_t number)
{
    number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    number = (number ^ number >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    return (double)(number >> 11) * 0x1p-53;
}

size_t atoms_at_start(size_t row, size_t column, size_t side, struct atom *atoms)
{
    const size_t cell = row * side + column;
    const size_t across = row >= side / 16 && row < side * 6 / 16 ? 2 : noise(cell) < 0.125;
    for (size_t k = 0; k < across * across; k++) {
        const size_t i = k / across, j = k % across;
        atoms[k] = (struct atom){((double)i + 0.5) * CUTOFF / (double)across,
                                 ((double)j + 0.5) * CUTOFF / (double)across,
                                 DRIFT + noise(8 * cell + k) - 0.5, noise(8 * cell + k + 4) - 0.5};
    }
    return across * across;
}

struct atom atom_step(struct atom atom, const struct atom_list around[9], int *down, int *right)
{
    double fx = 0, fy = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            const struct atom_list *cell = &around[3 * i + j];
            for (const struct atom *other = cell->atoms,
                                   *end = cell->count > 0 ? other + cell->count : other;
                 other != end; other++) {
                const double dx = atom.x - other->x - (i - 1) * CUTOFF;
                const double dy = atom.y - other->y - (j - 1) * CUTOFF;
                const double squared = dx * dx + dy * dy;
                if (squared == 0 || squared >= CUTOFF * CUTOFF)
                    continue;
                const double inverse = 1 / squared, sixth = inverse * inverse * inverse;
                const double force = 24 * inverse * sixth * (2 * sixth - 1);
                fx += force * dx;
                fy += force * dy;
            }
        }
    atom.x += TIME_STEP * (atom.vx += TIME_STEP * fx);
    atom.y += TIME_STEP * (atom.vy += TIME_STEP * fy);
    *down = (atom.x >= CUTOFF) - (atom.x < 0);
    *right = (atom.y >= CUTOFF) - (atom.y < 0);
    atom.x -= *down * CUTOFF;
    atom.y -= *right * CUTOFF;
    return atom;
}
