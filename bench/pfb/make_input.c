/* pfb-make-input FILE LOW HIGH: 1 GiB of values between two bounds, in 192 uneven subgrids. */
#include <bench.h>
#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint32_t shape[3] = {1031, 1003, 130}, split[3] = {8, 6, 4};

static void put_int(FILE *file, uint32_t value)
{
    (void)fwrite(&(uint32_t){htobe32(value)}, sizeof value, 1, file);
}

static void put_double(FILE *file, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    (void)fwrite_unlocked(&(uint64_t){htobe64(bits)}, sizeof bits, 1, file);
}

static void put_subgrid(FILE *file, uint32_t index, double low, double high)
{
    uint32_t header[9] = {0};
    for (int axis = 0; axis < 3; index /= split[axis++]) {
        const uint32_t block = index % split[axis], rest = shape[axis] % split[axis];
        header[axis] = block * (shape[axis] / split[axis]) + (block < rest ? block : rest);
        header[3 + axis] = shape[axis] / split[axis] + (block < rest);
    }
    for (int i = 0; i < 9; i++)
        put_int(file, header[i]);
    for (uint32_t i = 0; i < header[3] * header[4] * header[5]; i++)
        put_double(file, low + (high - low) * drand48());
}

int main(int argc, char **argv)
{
    static char buffer[1 << 20];
    bench_require(argc == 4, "a file and two bounds are needed");
    FILE *file = fopen(argv[1], "wb");
    bench_require(file != NULL && setvbuf(file, buffer, _IOFBF, sizeof buffer) == 0,
                  "the file cannot be made");
    for (int axis = 0; axis < 3; axis++)
        put_double(file, 0);
    for (int axis = 0; axis < 3; axis++)
        put_int(file, shape[axis]);
    for (int axis = 0; axis < 3; axis++)
        put_double(file, axis < 2 ? 1000 : 2);
    put_int(file, split[0] * split[1] * split[2]);
    for (uint32_t i = 0; i < split[0] * split[1] * split[2]; i++)
        put_subgrid(file, i, strtod(argv[2], NULL), strtod(argv[3], NULL));
    bench_require(!ferror(file) && fclose(file) == 0, "the file cannot be written");
    return 0;
}
