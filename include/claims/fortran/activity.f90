! Activities, loops and teams. A body is a subroutine with no argument, or with one scalar of any
! type, which the call is given as `arg`. The activity gets a copy of that argument's bytes.
module claims_activity
    use claims_base
    implicit none

    type, bind(c) :: claim_scope
        type(c_ptr), private :: opaque(4)
    end type

    type, bind(c) :: claim_events
        integer(c_int64_t) :: id = 0
    end type

    ! As in claim_event(set, 7). Indices count from 0.
    type, bind(c) :: claim_event
        type(claim_events) :: set
        integer(c_size_t) :: index
    end type

    abstract interface
        subroutine loop_body(first, last)
            import
            integer(claim_index), intent(in) :: first, last
        end subroutine

        real(c_double) function sum_body(first, last)
            import
            integer(claim_index), intent(in) :: first, last
        end function
    end interface

    ! The library counts from 0, and a Fortran range may begin anywhere.
    type :: loop_state
        procedure(loop_body), pointer, nopass :: body => null()
        procedure(sum_body), pointer, nopass :: terms => null()
        integer(claim_index) :: first
    end type

    interface claim_all_reduce
        module procedure all_reduce_one, all_reduce_many
    end interface

    interface
        subroutine claim_finish_begin(scope) bind(c)
            import
            type(claim_scope) :: scope
        end subroutine

        integer(c_int) function claim_finish_end(scope) bind(c)
            import
            type(claim_scope) :: scope
        end function

        subroutine claim_yield() bind(c)
        end subroutine

        subroutine claim_barrier() bind(c)
        end subroutine

        integer(c_int) function claim_team_rank() bind(c)
            import
        end function

        integer(c_int) function claim_team_size() bind(c)
            import
        end function

        integer(c_int) function claim_team_place_rank() bind(c)
            import
        end function

        integer(c_int) function claim_team_place_size() bind(c)
            import
        end function

        integer(c_int) function claim_events_destroy(set) bind(c)
            import
            type(claim_events), value :: set
        end function

        subroutine claim_event_post(event) bind(c)
            import
            type(claim_event), value :: event
        end subroutine

        integer(c_int) function claim_event_wait(event) bind(c)
            import
            type(claim_event), value :: event
        end function

        integer(c_int) function c_events_create(count, set) bind(c, name='claim_events_create')
            import
            integer(c_size_t), value :: count
            type(claim_events), intent(out) :: set
        end function

        subroutine c_async_after(events, count, fn, arg, size) bind(c, name='claim_async_after')
            import
            type(claim_event), intent(in) :: events(*)
            integer(c_size_t), value :: count
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end subroutine

        subroutine c_async_anywhere(fn, arg, size) bind(c, name='claim_async_anywhere')
            import
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end subroutine

        integer(c_int) function c_infect(claim, fn, arg, size) bind(c, name='claim_infect')
            import
            type(claim_t), value :: claim
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end function

        subroutine c_async(fn, arg, size) bind(c, name='claim_async')
            import
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end subroutine

        integer(c_int) function c_at(place, fn, arg, size) bind(c, name='claim_at')
            import
            type(claim_place), value :: place
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end function

        subroutine c_at_async(place, fn, arg, size) bind(c, name='claim_at_async')
            import
            type(claim_place), value :: place
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end subroutine

        integer(c_int) function c_team(fn, arg, size) bind(c, name='claim_team')
            import
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end function

        integer(c_int) function c_for(from, to, fn, arg) bind(c, name='claim_for')
            import
            integer(c_size_t), value :: from
            integer(c_size_t), value :: to
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
        end function

        integer(c_int) function c_sum(from, to, fn, arg, total) bind(c, name='claim_sum')
            import
            integer(c_size_t), value :: from
            integer(c_size_t), value :: to
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            real(c_double), intent(out) :: total
        end function

        integer(c_int) function c_all_reduce(values, count, type, op) &
            bind(c, name='claim_all_reduce')
            import
            type(c_ptr), value :: values
            integer(c_size_t), value :: count
            integer(c_int), value :: type
            integer(c_int), value :: op
        end function
    end interface

contains

    ! This and claim_at copy `arg` back.
    recursive integer function claim_infect(claim, body, arg) result(status)
        type(claim_t), intent(in) :: claim
        external :: body
        class(*), intent(inout), optional, target :: arg
        status = c_infect(claim, c_funloc(body), closure_of(arg), size_of(arg))
    end function

    recursive integer function claim_at(place, body, arg) result(status)
        type(claim_place), intent(in) :: place
        external :: body
        class(*), intent(inout), optional, target :: arg
        status = c_at(place, c_funloc(body), closure_of(arg), size_of(arg))
    end function

    recursive subroutine claim_async(body, arg)
        external :: body
        class(*), intent(in), optional, target :: arg
        call c_async(c_funloc(body), closure_of(arg), size_of(arg))
    end subroutine

    recursive subroutine claim_async_anywhere(body, arg)
        external :: body
        class(*), intent(in), optional, target :: arg
        call c_async_anywhere(c_funloc(body), closure_of(arg), size_of(arg))
    end subroutine

    recursive subroutine claim_async_after(events, body, arg)
        type(claim_event), intent(in) :: events(:)
        external :: body
        class(*), intent(in), optional, target :: arg
        call c_async_after(events, size(events, kind=c_size_t), c_funloc(body), closure_of(arg), &
                           size_of(arg))
    end subroutine

    recursive integer function claim_events_create(count, set) result(status)
        class(*), intent(in) :: count
        type(claim_events), intent(out) :: set
        if (as_index(count) < 0) then
            status = refuse('claim_events_create was given a negative count')
        else
            status = c_events_create(as_index(count), set)
        end if
    end function

    recursive subroutine claim_at_async(place, body, arg)
        type(claim_place), intent(in) :: place
        external :: body
        class(*), intent(in), optional, target :: arg
        call c_at_async(place, c_funloc(body), closure_of(arg), size_of(arg))
    end subroutine

    recursive integer function claim_team(body, arg) result(status)
        external :: body
        class(*), intent(in), optional, target :: arg
        status = c_team(c_funloc(body), closure_of(arg), size_of(arg))
    end function

    recursive subroutine run_piece(from, to, loop) bind(c, name='')
        integer(c_size_t), value :: from, to
        type(c_ptr), value :: loop
        type(loop_state), pointer :: state
        call c_f_pointer(loop, state)
        call state%body(state%first + from, state%first + to - 1)
    end subroutine

    recursive real(c_double) function sum_piece(from, to, loop) bind(c, name='')
        integer(c_size_t), value :: from, to
        type(c_ptr), value :: loop
        type(loop_state), pointer :: state
        call c_f_pointer(loop, state)
        sum_piece = state%terms(state%first + from, state%first + to - 1)
    end function

    ! Call body(a, b) on pieces a:b that cover first:last.
    recursive integer function claim_for(first, last, body) result(status)
        class(*), intent(in) :: first, last
        procedure(loop_body) :: body
        type(loop_state), target :: state
        state%first = as_index(first)
        state%body => body
        status = c_for(0_c_size_t, max(as_index(last) - state%first + 1, 0_claim_index), &
                       c_funloc(run_piece), c_loc(state))
    end function

    recursive integer function claim_sum(first, last, terms, total) result(status)
        class(*), intent(in) :: first, last
        procedure(sum_body) :: terms
        real(c_double), intent(out) :: total
        type(loop_state), target :: state
        state%first = as_index(first)
        state%terms => terms
        status = c_sum(0_c_size_t, max(as_index(last) - state%first + 1, 0_claim_index), &
                       c_funloc(sum_piece), c_loc(state), total)
    end function

    recursive integer function all_reduce_one(value, op) result(status)
        class(*), intent(inout), target :: value
        integer, intent(in) :: op
        status = c_all_reduce(address_of(value), 1_c_size_t, type_of(value), op)
    end function

    recursive integer function all_reduce_many(values, op) result(status)
        class(*), intent(inout), target :: values(:)
        integer, intent(in) :: op
        if (size(values) == 0) then
            status = c_all_reduce(c_null_ptr, 0_c_size_t, claim_f64, op)
        else if (is_packed(values)) then
            status = c_all_reduce(address_of(values(1)), size(values, kind=c_size_t), &
                                  type_of(values(1)), op)
        else
            status = refuse('claim_all_reduce was given values that are not contiguous')
        end if
    end function
end module
