! Distributed arrays. The library's are row-major, so every list of dimensions is reversed here: the
! first index is the contiguous one, and by default the last is split.
module claims_array
    use claims_base
    implicit none

    enum, bind(c)
        enumerator :: claim_whole = 0, claim_block, claim_cyclic, claim_replicated
    end enum

    integer, parameter :: most_dims = 4

    type, bind(c) :: c_spec
        integer(c_int) :: type = 0, dims = 0
        integer(c_size_t) :: shape(most_dims) = 0, record_size = 0
        integer(c_int) :: split(most_dims) = 0
        integer(c_size_t) :: cycle(most_dims) = 0, halo(most_dims) = 0
        logical(c_bool) :: periodic(most_dims) = .false.
        type(claim_array) :: aligned_with
        integer(c_size_t) :: scale(most_dims) = 0, offset(most_dims) = 0
        integer(c_int) :: max_places = 0
        logical(c_bool) :: follow = .false.
    end type

    type, bind(c) :: c_info
        type(claim_t) :: claim
        type(c_spec) :: spec
        integer(c_size_t) :: size, element_size
        integer(c_int) :: places
        integer(c_int64_t) :: traffic(4)
    end type

    ! Its fields are in the library's order. claim_part_pointer gives the elements.
    type, bind(c) :: claim_part
        type(c_ptr) :: data
        integer(c_size_t) :: size, count(most_dims), first(most_dims)
        integer(c_ptrdiff_t) :: stride(most_dims)
        integer(c_size_t) :: element_size, cycle(3, most_dims)
    end type

    ! How the elements of a part and its halo lie in an array of four dimensions.
    type :: part_frame
        type(c_ptr) :: start
        integer(claim_index), dimension(most_dims) :: extent = 1, count = 1, lower = 1
    end type

    interface
        integer(c_int) function claim_array_destroy(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        integer(c_int) function claim_array_rebalance(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        integer(c_int) function claim_rebalance(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        integer(c_int) function claim_array_copy(to, from) bind(c)
            import
            type(claim_array), value :: to
            type(claim_array), value :: from
        end function

        integer(c_int) function claim_array_dot(a, b, product) bind(c)
            import
            type(claim_array), value :: a
            type(claim_array), value :: b
            real(c_double), intent(out) :: product
        end function

        integer(c_int) function claim_array_open(array, part) bind(c)
            import
            type(claim_array), value :: array
            type(claim_part), intent(out) :: part
        end function

        integer(c_int) function claim_array_close(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        type(claim_part) function claim_part_share(part) bind(c)
            import
            type(claim_part), intent(in) :: part
        end function

        integer(c_int) function claim_array_exchange(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        integer(c_int) function claim_array_exchange_begin(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        integer(c_int) function claim_array_exchange_end(array) bind(c)
            import
            type(claim_array), value :: array
        end function

        integer(c_int) function c_create(claim, spec, size, array) &
            bind(c, name='claim_array_create_sized')
            import
            type(claim_t), value :: claim
            type(c_spec), intent(in) :: spec
            integer(c_size_t), value :: size
            type(claim_array), intent(out) :: array
        end function

        integer(c_int) function c_inspect(array, info, size, spec_size) &
            bind(c, name='claim_array_inspect_sized')
            import
            type(claim_array), value :: array
            type(c_info), intent(out) :: info
            integer(c_size_t), value :: size
            integer(c_size_t), value :: spec_size
        end function

        integer(c_int) function c_put(array, first, count, values) bind(c, name='claim_array_put')
            import
            type(claim_array), value :: array
            integer(c_size_t), value :: first
            integer(c_size_t), value :: count
            type(c_ptr), value :: values
        end function

        integer(c_int) function c_get(array, first, count, values) bind(c, name='claim_array_get')
            import
            type(claim_array), value :: array
            integer(c_size_t), value :: first
            integer(c_size_t), value :: count
            type(c_ptr), value :: values
        end function

        integer(c_int) function c_reduce(array, op, value) bind(c, name='claim_array_reduce')
            import
            type(claim_array), value :: array
            integer(c_int), value :: op
            type(c_ptr), value :: value
        end function

        integer(c_int) function c_array_for(count, arrays, fn, arg, size) &
            bind(c, name='claim_array_for')
            import
            integer(c_size_t), value :: count
            type(claim_array), intent(in) :: arrays(*)
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end function

        integer(c_int) function c_save(array, path) bind(c, name='claim_array_save')
            import
            type(claim_array), value :: array
            character(kind=c_char), intent(in) :: path(*)
        end function

        integer(c_int) function c_array_restore(array, path) bind(c, name='claim_array_restore')
            import
            type(claim_array), value :: array
            character(kind=c_char), intent(in) :: path(*)
        end function
    end interface

contains

    ! Each list has one entry for each dimension.
    recursive integer function claim_array_create(claim, type, shape, array, halo, periodic, &
                                                  split, cycle, max_places, follow) result(status)
        type(claim_t), intent(in) :: claim
        integer, intent(in) :: type
        class(*), intent(in) :: shape(:)
        type(claim_array), intent(out) :: array
        integer, intent(in), optional :: halo(size(shape)), split(size(shape)), cycle(size(shape))
        logical, intent(in), optional :: periodic(size(shape)), follow
        integer, intent(in), optional :: max_places
        type(c_spec) :: spec
        integer :: dim, own

        spec = c_spec(type=type, dims=size(shape))
        do dim = 1, min(size(shape), most_dims)
            own = size(shape) + 1 - dim
            spec%shape(dim) = max(as_index(shape(own)), 0_claim_index)
            if (present(halo)) spec%halo(dim) = halo(own)
            if (present(periodic)) spec%periodic(dim) = periodic(own)
            if (present(split)) spec%split(dim) = split(own)
            if (present(cycle)) spec%cycle(dim) = cycle(own)
        end do
        if (present(max_places)) spec%max_places = max_places
        if (present(follow)) spec%follow = follow
        ! C's fields are unsigned, so it would see these as huge.
        if (any(spec%halo < 0) .or. any(spec%cycle < 0) .or. spec%max_places < 0) then
            status = refuse('halo, cycle and max_places must not be negative')
        else
            status = c_create(claim, spec, c_sizeof(spec), array)
        end if
    end function

    recursive integer function check_type(array, value) result(status)
        type(claim_array), intent(in) :: array
        class(*), intent(in) :: value
        type(c_info) :: info
        status = c_inspect(array, info, c_sizeof(info), c_sizeof(info%spec))
        if (status /= claim_ok) return
        if (info%spec%type /= type_of(value)) status = refuse('the array has another type')
    end function

    recursive integer function check_values(array, values) result(status)
        type(claim_array), intent(in) :: array
        class(*), intent(in), target :: values(:)
        status = check_type(array, values(1))
        if (status /= claim_ok) return
        if (.not. is_packed(values)) status = refuse('the values are not contiguous')
    end function

    ! `first` is a position in the order of array elements, from 1.
    recursive integer function claim_array_put(array, first, values) result(status)
        type(claim_array), intent(in) :: array
        class(*), intent(in) :: first
        class(*), intent(in), target :: values(:)
        status = claim_ok
        if (size(values) == 0) return
        status = check_values(array, values)
        if (status /= claim_ok) return
        status = c_put(array, as_index(first) - 1, size(values, kind=c_size_t), address_of(values(1)))
    end function

    recursive integer function claim_array_get(array, first, values) result(status)
        type(claim_array), intent(in) :: array
        class(*), intent(in) :: first
        class(*), intent(inout), target :: values(:)
        status = claim_ok
        if (size(values) == 0) return
        status = check_values(array, values)
        if (status /= claim_ok) return
        status = c_get(array, as_index(first) - 1, size(values, kind=c_size_t), address_of(values(1)))
    end function

    recursive integer function claim_array_reduce(array, op, value) result(status)
        type(claim_array), intent(in) :: array
        integer, intent(in) :: op
        class(*), intent(inout), target :: value
        status = check_type(array, value)
        if (status == claim_ok) status = c_reduce(array, op, address_of(value))
    end function

    ! Call body(parts) or body(parts, arg), with `type(claim_part) :: parts(*)`.
    recursive integer function claim_array_for(arrays, body, arg) result(status)
        type(claim_array), intent(in) :: arrays(:)
        external :: body
        class(*), intent(in), optional, target :: arg
        status = c_array_for(size(arrays, kind=c_size_t), arrays, c_funloc(body), &
                             closure_of(arg), size_of(arg))
    end function

    recursive integer function claim_array_save(array, path) result(status)
        type(claim_array), intent(in) :: array
        character(*), intent(in) :: path
        status = c_save(array, c_text(path))
    end function

    recursive integer function claim_array_restore(array, path) result(status)
        type(claim_array), intent(in) :: array
        character(*), intent(in) :: path
        status = c_array_restore(array, c_text(path))
    end function

    ! The global index that a part's pointer has at index i of a cyclic dimension.
    recursive integer(claim_index) function claim_part_index(part, rank, dim, i) result(global)
        type(claim_part), intent(in) :: part
        integer, intent(in) :: rank, dim
        class(*), intent(in) :: i
        global = as_index(i)
        associate (first => part%first(rank + 1 - dim), cycle => part%cycle(:, rank + 1 - dim))
            if (cycle(2) /= 0) global = global + (global - 1 - first + cycle(3))/cycle(1)*cycle(2)
        end associate
    end function

    recursive type(part_frame) function frame_of(part, rank, bits, halo) result(frame)
        type(claim_part), intent(in) :: part
        integer, intent(in) :: rank, bits
        integer, intent(in), optional :: halo(rank)
        integer(c_intptr_t) :: start
        integer :: dim, own, width

        if (part%size == 0) then
            frame = part_frame(c_null_ptr, count=0)
            return
        end if
        if (bits /= 8*part%element_size .or. part%stride(rank) /= 1 .or. &
            any(part%count(rank + 1:) /= 1)) &
            error stop 'claim_part_pointer: the array has another type or rank than the pointer'
        frame = part_frame(c_null_ptr)
        start = transfer(part%data, start)
        do dim = 1, rank
            own = rank + 1 - dim
            width = 0
            if (present(halo)) width = halo(dim)
            start = start - width*part%stride(own)*part%element_size
            frame%lower(dim) = part%first(own) + 1 - width
            frame%count(dim) = part%count(own) + 2*width
            frame%extent(dim) = frame%count(dim)
            if (own > 1) frame%extent(dim) = part%stride(own - 1)/part%stride(own)
        end do
        frame%start = transfer(start, frame%start)
    end function
end module
