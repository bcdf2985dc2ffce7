! See calls.h.
module calls
    use, intrinsic :: iso_c_binding
    use claims
    implicit none

    type, bind(c) :: subject_fields
        integer(c_size_t) :: size
        type(c_ptr) :: values
        type(claim_array) :: array
        type(claim_gather) :: plan
    end type

    type(subject_fields), bind(c) :: subject
    real(c_double), pointer, contiguous :: values(:)

contains

    subroutine fortran_prepare() bind(c)
        call c_f_pointer(subject%values, values, [subject%size])
    end subroutine

    recursive subroutine nothing()
    end subroutine

    recursive subroutine add_one(some)
        real(c_double), intent(inout) :: some(:)
        some = some + 1
    end subroutine

    recursive subroutine add_one_to_range(first, last)
        integer(claim_index), intent(in) :: first, last
        call add_one(values(first:last))
    end subroutine

    recursive real(c_double) function add_up(first, last)
        integer(claim_index), intent(in) :: first, last
        add_up = sum(values(first:last))
    end function

    subroutine fortran_for() bind(c)
        call claim_check(claim_for(1, subject%size, add_one_to_range))
    end subroutine

    subroutine fortran_sum() bind(c)
        real(c_double) :: total
        call claim_check(claim_sum(1, subject%size, add_up, total))
    end subroutine

    subroutine fortran_async() bind(c)
        type(claim_scope) :: scope
        integer(claim_index) :: i
        call claim_finish_begin(scope)
        do i = 1, subject%size
            call claim_async(nothing, i)
        end do
        call claim_check(claim_finish_end(scope))
    end subroutine

    subroutine fortran_anywhere() bind(c)
        type(claim_scope) :: scope
        integer(claim_index) :: i
        call claim_finish_begin(scope)
        do i = 1, subject%size
            call claim_async_anywhere(nothing, i)
        end do
        call claim_check(claim_finish_end(scope))
    end subroutine

    subroutine fortran_after() bind(c)
        type(claim_events) :: set
        type(claim_scope) :: scope
        integer(claim_index) :: i
        call claim_check(claim_events_create(subject%size, set))
        call claim_finish_begin(scope)
        do i = 0, subject%size - 1
            call claim_async_after([claim_event(set, i)], nothing, i)
            call claim_event_post(claim_event(set, i))
        end do
        call claim_check(claim_finish_end(scope))
        call claim_check(claim_events_destroy(set))
    end subroutine

    subroutine fortran_at() bind(c)
        integer(claim_index) :: i, copy
        do i = 1, subject%size
            copy = i
            call claim_check(claim_at(claim_here(), nothing, copy))
        end do
    end subroutine

    recursive subroutine reduce_each(count)
        integer(c_size_t), intent(in) :: count
        integer(claim_index) :: i
        real(c_double) :: value
        do i = 1, count
            value = 1
            call claim_check(claim_all_reduce(value, claim_op_sum))
        end do
    end subroutine

    subroutine fortran_all_reduce() bind(c)
        call claim_check(claim_team(reduce_each, subject%size))
    end subroutine

    recursive subroutine add_one_to_part(parts)
        type(claim_part), intent(in) :: parts(1)
        real(c_double), pointer :: own(:)
        call claim_part_pointer(parts(1), own)
        call add_one(own)
    end subroutine

    subroutine fortran_parts() bind(c)
        call claim_check(claim_array_for([subject%array], add_one_to_part))
    end subroutine

    subroutine fortran_get_each() bind(c)
        integer(claim_index) :: i
        do i = 1, subject%size
            call claim_check(claim_array_get(subject%array, i, values(i:i)))
        end do
    end subroutine

    subroutine fortran_put() bind(c)
        call claim_check(claim_array_put(subject%array, 1, values))
    end subroutine

    subroutine fortran_reduce() bind(c)
        real(c_double) :: most
        call claim_check(claim_array_reduce(subject%array, claim_op_max, most))
    end subroutine

    recursive subroutine fetch(plan)
        type(claim_gather), intent(in) :: plan
        type(claim_gathered) :: gathered
        real(c_double), pointer :: fetched(:)
        call claim_check(claim_gather_open(plan, gathered))
        call claim_gathered_values(gathered, fetched)
        call claim_check(claim_gather_fetch(plan))
        call claim_check(claim_gather_close(plan))
    end subroutine

    subroutine fortran_gather() bind(c)
        call claim_check(claim_team(fetch, subject%plan))
    end subroutine
end module
