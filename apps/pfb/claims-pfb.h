/* Streaming pipelines over ParFlow's binary grids.
 *
 * Calls record fields and outputs, and read only headers. pfb_run() then does the work, in blocks
 * that fit the cache. No result depends on how a file is split, nor on the cores or hosts.
 *
 * The first failure sticks: later calls do nothing, and pfb_run() returns it. A pipeline belongs to
 * one thread at a time. */
#pragma once

#include <claims/types.h>
#include <float.h>

/** What ParFlow stores in inactive cells. */
#define PFB_NO_DATA (-(double)FLT_MAX)

/** The axes. PFB_T counts the files of a series. */
enum { PFB_X, PFB_Y, PFB_Z, PFB_T, PFB_AXES };

enum { PFB_MAX_MISSING = 8, PFB_MAX_FIELDS = 256, PFB_MAX_OUTPUTS = 32 };

typedef struct pfb_pipeline pfb_pipeline;

/** A grid of values, some of which may be missing. It lives as long as its pipeline. */
typedef struct {
    unsigned id; /**< 0 after a failure, and for an input that is left out. */
} pfb_field;

typedef struct pfb_grid {
    size_t shape[PFB_AXES];
    double origin[3];
    double spacing[3];
} pfb_grid;

/** @return NULL if there is no memory. */
CLAIM_API pfb_pipeline *pfb_create(void);

/** NULL is allowed. */
CLAIM_API void pfb_destroy(pfb_pipeline *pipeline);

/** The cause of the first failure, or NULL if there has been none. */
CLAIM_API const char *pfb_error(const pfb_pipeline *pipeline);

/* Inputs */

/** Which values are missing in the inputs named from now on. At first that is PFB_NO_DATA alone. */
CLAIM_API void pfb_set_missing(pfb_pipeline *pipeline, const double *values, size_t count);

CLAIM_API pfb_field pfb_read(pfb_pipeline *pipeline, const char *path);

/**
 * Files of one shape, origin and spacing, as steps in the numeric order of their names. A file
 * counts once under all its names, unless those give it several step numbers.
 */
CLAIM_API pfb_field pfb_read_series(pfb_pipeline *pipeline, const char *const *paths, size_t count);

/**
 * A CLAIM_F64 array of shape (nz, ny, nx), (ny, nx) or (nx).
 * @param position  Gives the origin and spacing; NULL means 0 and 1.
 */
CLAIM_API pfb_field pfb_from_array(pfb_pipeline *pipeline, claim_array array,
                                   const pfb_grid *position);

CLAIM_API pfb_field pfb_constant(pfb_pipeline *pipeline, double value);

/** One value for each layer, from the bottom up. */
CLAIM_API pfb_field pfb_layers(pfb_pipeline *pipeline, const double *values, size_t count);

/** All zeroes after a failure. */
CLAIM_API pfb_grid pfb_grid_of(const pfb_pipeline *pipeline, pfb_field field);

/** The last number in the name of the file behind step @p index; without one, @p index. */
CLAIM_API uint64_t pfb_step_number(const pfb_pipeline *pipeline, pfb_field field, size_t index);

/* Operations */

/** A result is missing where an operand is, unless its line says otherwise. */
typedef enum pfb_operator {
    PFB_ADD,
    PFB_SUBTRACT,
    PFB_MULTIPLY,
    PFB_DIVIDE,
    PFB_LESSER,
    PFB_GREATER,
    PFB_AT_LEAST,     /**< 1 where a >= b, else 0. */
    PFB_MASK,         /**< a where b > 0, else missing. */
    PFB_MASK_TO_ZERO, /**< a where b > 0, else 0. */
    PFB_FILL,         /**< a, or b where a is missing. */
} pfb_operator;

/** Along each axis the extents are equal, or one is 1 and repeats. */
CLAIM_API pfb_field pfb_combine(pfb_pipeline *pipeline, pfb_field a, pfb_operator op, pfb_field b);

/** As PFB_MASK, but only the mask may repeat: one of a single layer applies to every layer. */
CLAIM_API pfb_field pfb_mask(pfb_pipeline *pipeline, pfb_field field, pfb_field mask);

/** The indices [begin, end) along @p axis. Only they are read. */
CLAIM_API pfb_field pfb_slice(pfb_pipeline *pipeline, pfb_field field, unsigned axis, size_t begin,
                              size_t end);

/** Missing cells are skipped, and a NaN wins. With no cell left, the result is missing. */
typedef enum pfb_reduction {
    PFB_SUM,
    PFB_MEAN,
    PFB_MIN,
    PFB_MAX,
    PFB_LAST, /**< The cell with the highest index. Not along x. */
} pfb_reduction;

/**
 * Shrink axes to one cell.
 * @param axes  Such as `1 << PFB_Z | 1 << PFB_T`. Not both y and z: pfb_summarize() does that.
 */
CLAIM_API pfb_field pfb_reduce(pfb_pipeline *pipeline, pfb_field field, pfb_reduction reduction,
                               unsigned axes);

/* Hydrology */

/**
 * Each function needs only some of the fields. Series must have the same step numbers, and headers
 * must agree on each cell size that is not given here.
 */
typedef struct pfb_model {
    pfb_field pressure, saturation, porosity, specific_storage, evaptrans;
    pfb_field mask;    /**< Optional. Volumes are 0 where it is not above 0. */
    double dx, dy;     /**< 0 takes them from the header. */
    const double *dz;  /**< Thicknesses from the bottom up, or one for all layers. */
    size_t dz_count;   /**< 0 takes the header's DZ. */
    pfb_field dz_mult; /**< Optional. Multiplies the thickness of each cell, as in ParFlow. */
} pfb_model;

/** The volume in each cell: saturation (porosity + specific_storage max(pressure, 0)) dx dy dz. */
CLAIM_API pfb_field pfb_subsurface_storage(pfb_pipeline *pipeline, const pfb_model *model);

/** The volume on each column: max(pressure, 0) dx dy in its highest active cell. */
CLAIM_API pfb_field pfb_surface_storage(pfb_pipeline *pipeline, const pfb_model *model);

/** The volume per time in each cell: evaptrans dx dy dz. */
CLAIM_API pfb_field pfb_evapotranspiration(pfb_pipeline *pipeline, const pfb_model *model);

typedef enum pfb_water_table {
    /** The head at the top of the saturated cells that begin at the bottom, as in the Python tools.
     */
    PFB_FROM_BOTTOM,
    /** The top of the highest saturated cell, as in the C tools. It needs no pressure. */
    PFB_FROM_TOP,
} pfb_water_table;

/** How far the water table lies below the top of each column's highest active cell. */
CLAIM_API pfb_field pfb_water_table_depth(pfb_pipeline *pipeline, const pfb_model *model,
                                          pfb_water_table definition);

/* Outputs. What they point to must live until pfb_run(), which fills it in if it succeeds. */

typedef struct pfb_summary {
    double min, max, sum, mean; /**< With no cell, the sum is 0 and the others are NaN. */
    uint64_t count;             /**< Cells that have a value. */
    uint64_t missing;
} pfb_summary;

CLAIM_API void pfb_summarize(pfb_pipeline *pipeline, pfb_field field, pfb_summary *summary);

/** The same, with one summary for each step. */
CLAIM_API void pfb_summarize_steps(pfb_pipeline *pipeline, pfb_field field, pfb_summary *summaries);

typedef struct pfb_write_options {
    size_t split[3];   /**< Subgrids of a PFB along x, y and z; 0 means 1. */
    uint64_t *missing; /**< Optional. Gets the number of missing cells. */
} pfb_write_options;

/**
 * Write a .pfb with its .dist, a .npy or a .csv. Missing cells become PFB_NO_DATA, NaN or nothing.
 * Files appear only when every output of the run is complete.
 * @param options  May be NULL.
 */
CLAIM_API void pfb_write(pfb_pipeline *pipeline, pfb_field field, const char *path,
                         const pfb_write_options *options);

/** Fill an array as pfb_from_array() takes, of the field's shape. Missing cells become NaN. */
CLAIM_API void pfb_to_array(pfb_pipeline *pipeline, pfb_field field, claim_array array);

/**
 * Fill @p cells in C order, as an array of shape (steps, nz, ny, nx). Missing cells become NaN.
 * After a failed run, some may have been written.
 * @param count  How many doubles there are, which must be as many as the field has cells.
 */
CLAIM_API void pfb_to_memory(pfb_pipeline *pipeline, pfb_field field, double *cells, size_t count);

/**
 * Make the outputs asked for since the last run, on all places of the caller's claim. A caller
 * outside any claim gets an elastic one for the while.
 * @retval CLAIM_INVALID  A file is malformed, or an argument was wrong.
 * @retval CLAIM_SYSTEM   A file cannot be read or written.
 */
CLAIM_API claim_status pfb_run(pfb_pipeline *pipeline);

/** How many missing cells the pfb_reduce() that made @p field skipped when it last ran. */
CLAIM_API uint64_t pfb_skipped(const pfb_pipeline *pipeline, pfb_field field);

/** The size of all files named so far, and how much of them all runs have read. */
CLAIM_API uint64_t pfb_input_bytes(const pfb_pipeline *pipeline);
CLAIM_API uint64_t pfb_bytes_read(const pfb_pipeline *pipeline);

/** As claim_file_abandon_all(): for a signal handler of your own that ends the process. */
CLAIM_API void pfb_abandon(pfb_pipeline *pipeline);
