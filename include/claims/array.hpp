// Distributed arrays with a type and a number of dimensions, and indexing of their parts.
#pragma once

#include <claims/activity.hpp>

#include <array>
#include <utility>

namespace claims
{

template <class T, unsigned dims> class array;

/** How an array is spread, as in `layout().halo(1).follow()`. See claim_array_spec. */
class layout
{
  public:
    layout &split(unsigned dim, claim_split how, std::size_t cycle = 0)
    {
        spec_.split[checked(dim)] = how;
        spec_.cycle[dim] = cycle;
        return *this;
    }

    /** In every dimension that the array has. */
    layout &halo(std::size_t width)
    {
        for (std::size_t &each : spec_.halo)
            each = width;
        return *this;
    }

    layout &halo(unsigned dim, std::size_t width)
    {
        spec_.halo[checked(dim)] = width;
        return *this;
    }

    layout &periodic(unsigned dim)
    {
        spec_.periodic[checked(dim)] = true;
        return *this;
    }

    layout &follow()
    {
        spec_.follow = true;
        return *this;
    }

    /** For the other fields. */
    claim_array_spec &spec() noexcept
    {
        return spec_;
    }

  private:
    static unsigned checked(unsigned dim)
    {
        if (dim >= CLAIM_MAX_DIMS)
            throw error(CLAIM_INVALID, "an array has no dimension " + std::to_string(dim));
        return dim;
    }

    claim_array_spec spec_{};
};

/** Elements at one place. Indices are local: from 0 to count(dim), with the halo on either side. */
template <class T, unsigned dims> class part
{
  public:
    explicit part(const claim_part &raw) noexcept : raw_(raw)
    {
    }

    template <class... Index> T &operator()(Index... index) const noexcept
    {
        static_assert(sizeof...(Index) == dims, "give one index for each dimension");
        const std::ptrdiff_t at[] = {static_cast<std::ptrdiff_t>(index)...};
        std::ptrdiff_t offset = at[dims - 1];
        for (unsigned dim = 0; dim + 1 < dims; dim++)
            offset += at[dim] * raw_.stride[dim];
        return static_cast<T *>(raw_.data)[offset];
    }

    std::ptrdiff_t count(unsigned dim) const noexcept
    {
        return static_cast<std::ptrdiff_t>(raw_.count[dim]);
    }

    /** The global index of the local index @p i. */
    std::size_t global(unsigned dim, std::ptrdiff_t i) const noexcept
    {
        return claim_part_index(&raw_, dim, static_cast<std::size_t>(i));
    }

    /** The calling team member's share of the rows. */
    part share() const noexcept
    {
        return part(claim_part_share(&raw_));
    }

    const claim_part &raw() const noexcept
    {
        return raw_;
    }

  private:
    claim_part raw_;
};

/** This place's part of an array, which does not move until this goes out of scope. */
template <class T, unsigned dims> class open_part : public part<T, dims>
{
  public:
    explicit open_part(array<T, dims> of) : part<T, dims>(open(of.handle())), array_(of.handle())
    {
    }

    open_part(const open_part &) = delete;
    open_part &operator=(const open_part &) = delete;

    ~open_part()
    {
        (void)claim_array_close(array_);
    }

  private:
    static claim_part open(claim_array of)
    {
        claim_part opened;
        check(claim_array_open(of, &opened));
        return opened;
    }

    claim_array array_;
};

/** A handle, which can travel. The array lives until destroy(), or until its claim retreats. */
template <class T, unsigned dims = 1> class array
{
    static_assert(dims >= 1 && dims <= CLAIM_MAX_DIMS, "an array has 1 to 4 dimensions");
    static_assert(std::is_trivially_copyable_v<T>, "elements are moved as bytes");

  public:
    using index = std::array<std::size_t, dims>;

    /** No array: every call on it fails. */
    constexpr array() = default;

    array(claim_ref in, const index &shape, layout how = {}) : shape_(shape)
    {
        claim_array_spec &spec = how.spec();
        spec.type = type_of<T>();
        spec.record_size = spec.type == CLAIM_RECORD ? sizeof(T) : 0;
        spec.dims = dims;
        for (unsigned dim = 0; dim < CLAIM_MAX_DIMS; dim++) {
            spec.shape[dim] = dim < dims ? shape[dim] : 0;
            spec.halo[dim] = dim < dims ? spec.halo[dim] : 0;
        }
        check(claim_array_create(in.handle(), &spec, &handle_));
    }

    /** An array that the C interface has made or loaded. It must have this type and rank. */
    explicit array(claim_array handle) : handle_(handle)
    {
        claim_array_info info;
        check(claim_array_inspect(handle, &info));
        if (info.spec.type != type_of<T>() || info.element_size != sizeof(T) ||
            info.spec.dims != dims)
            throw error(CLAIM_INVALID, "the array has another type or number of dimensions");
        for (unsigned dim = 0; dim < dims; dim++)
            shape_[dim] = info.spec.shape[dim];
    }

    claim_array handle() const noexcept
    {
        return handle_;
    }

    const index &shape() const noexcept
    {
        return shape_;
    }

    open_part<T, dims> open() const
    {
        return open_part<T, dims>(*this);
    }

    /** One element by its global indices, wherever it lies. */
    T get(const index &at) const
    {
        T value;
        check(claim_array_get(handle_, position(at), 1, &value));
        return value;
    }

    void put(const index &at, const T &value) const
    {
        check(claim_array_put(handle_, position(at), 1, &value));
    }

    /** All elements, in row-major order. */
    std::vector<T> to_vector() const
    {
        std::vector<T> all(claim_view_size(claim_view_of(handle_)));
        check(claim_array_get(handle_, 0, all.size(), all.data()));
        return all;
    }

    T reduce(claim_op op) const
    {
        T result;
        check(claim_array_reduce(handle_, op, &result));
        return result;
    }

    double dot(const array &other) const
    {
        double result;
        check(claim_array_dot(handle_, other.handle_, &result));
        return result;
    }

    void exchange() const
    {
        check(claim_array_exchange(handle_));
    }

    void save(const std::string &path) const
    {
        check(claim_array_save(handle_, path.c_str()));
    }

    void restore(const std::string &path) const
    {
        check(claim_array_restore(handle_, path.c_str()));
    }

    void destroy() const
    {
        check(claim_array_destroy(handle_));
    }

  private:
    std::size_t position(const index &at) const
    {
        std::size_t flat = 0;
        for (unsigned dim = 0; dim < dims; dim++) {
            if (at[dim] >= shape_[dim])
                throw error(CLAIM_INVALID, "index " + std::to_string(at[dim]) +
                                               " is beyond the extent " +
                                               std::to_string(shape_[dim]) + " of dimension " +
                                               std::to_string(dim));
            flat = flat * shape_[dim] + at[dim];
        }
        return flat;
    }

    claim_array handle_{};
    index shape_{};
};

namespace detail
{

template <class F, class... Parts, std::size_t... k>
void call_on_parts(const F &body, const claim_part *parts, std::index_sequence<k...>)
{
    run_activity([&] { body(Parts(parts[k])...); });
}

} // namespace detail

/** `body(part, ...)` on matching pieces that cover the arrays, at their places, on all cores. */
template <class F, class... T, unsigned... dims>
void for_parts(const F &body, const array<T, dims> &...arrays)
{
    const claim_array handles[] = {arrays.handle()...};
    const auto piece = [](const claim_part *parts, void *arg) {
        detail::call_on_parts<F, part<T, dims>...>(*static_cast<const F *>(arg), parts,
                                                   std::index_sequence_for<T...>());
    };
    check(claim_array_for(sizeof...(T), handles, piece, &body, detail::travelling_size<F>()));
}

} // namespace claims
