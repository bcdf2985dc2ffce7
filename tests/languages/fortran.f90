! The Fortran module in a claim of two places, which may be in two processes.
module checks
    use, intrinsic :: iso_fortran_env
    use claims
    implicit none

    type :: question
        integer :: number
        real(real64) :: answer = 0
        type(claim_place) :: asked_at = claim_place()
    end type

    type :: reversal
        type(claim_gather) :: plan
        type(claim_array) :: result
    end type

    integer :: visits(-5:2000) = 0

contains

    recursive subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (holds) return
        write (error_unit, '(a)') what//': '//claim_error()
        error stop
    end subroutine

    recursive subroutine halve(q)
        type(question), intent(inout) :: q
        q%answer = q%number/2.0_real64
        q%asked_at = claim_here()
    end subroutine

    recursive subroutine give_up()
        call claim_fail(claim_failed, 'no convergence  ')
    end subroutine

    recursive subroutine visit_one(i)
        integer, intent(in) :: i
        visits(i) = visits(i) + 1
    end subroutine

    subroutine activities_take_a_copy_of_their_argument()
        type(question) :: q
        type(claim_place) :: far
        type(claim_scope) :: scope
        integer :: i
        far = claim_nth_place(claim_current(), 1)
        q%number = 7
        call claim_check(claim_at(far, halve, q))
        call expect(nint(10*q%answer) == 35 .and. q%asked_at%id == far%id, 'at')
        call claim_finish_begin(scope)
        do i = 1, 10
            call claim_async(visit_one, i)
        end do
        call claim_at_async(far, give_up)
        call expect(claim_finish_end(scope) == claim_failed, 'finish')
        call expect(claim_error() == 'no convergence' .and. all(visits(1:10) == 1), 'failure')
    end subroutine

    recursive subroutine post(event)
        type(claim_event), intent(in) :: event
        call claim_event_post(event)
    end subroutine

    subroutine events_order_activities_at_any_place()
        type(claim_events) :: done
        type(claim_scope) :: scope
        visits(-1) = 0
        call expect(claim_events_create(-1, done) == claim_invalid, 'a negative count')
        call claim_check(claim_events_create(2, done))
        call claim_finish_begin(scope)
        call claim_async_after([claim_event(done, 0), claim_event(done, 1)], visit_one, -1)
        call claim_async_anywhere(post, claim_event(done, 0))
        call claim_check(claim_event_wait(claim_event(done, 0)))
        call expect(visits(-1) == 0, 'an activity before its events')
        call claim_at_async(claim_nth_place(claim_current(), 1), post, claim_event(done, 1))
        call claim_check(claim_finish_end(scope))
        call expect(visits(-1) == 1, 'an activity after its events')
        call claim_check(claim_events_destroy(done))
        visits(-1) = 0
    end subroutine

    recursive subroutine visit(first, last)
        integer(claim_index), intent(in) :: first, last
        visits(first:last) = visits(first:last) + 1
    end subroutine

    recursive real(real64) function add_up(first, last)
        integer(claim_index), intent(in) :: first, last
        add_up = real((first + last)*(last - first + 1), real64)/2
    end function

    subroutine loops_include_both_ends()
        real(real64) :: total
        visits = 0
        call claim_check(claim_for(-4, 1999_int64, visit))
        call claim_check(claim_for(5, 1, visit))
        call expect(all(visits(-4:1999) == 1) .and. sum(visits) == 2004, 'for')
        call claim_check(claim_sum(-10, 1000, add_up, total))
        call expect(nint(total) == 500445, 'sum')
    end subroutine

    recursive subroutine number_cells(cube)
        type(claim_array), intent(in) :: cube
        type(claim_part) :: part
        integer(int64), pointer :: u(:, :, :)
        integer :: x, y, z, members, ends(3)
        call claim_check(claim_array_open(cube, part))
        call claim_part_pointer(claim_part_share(part), u)
        do concurrent(x=lbound(u, 1):ubound(u, 1), y=lbound(u, 2):ubound(u, 2), &
                      z=lbound(u, 3):ubound(u, 3))
            u(x, y, z) = x + 5*(y - 1) + 20*(z - 1)
        end do
        call claim_check(claim_array_exchange(cube))

        call claim_part_pointer(part, u, halo=[1, 0, 1])
        call expect(lbound(u, 1) == 0 .and. ubound(u, 1) == 6 .and. size(u, 2) == 4, 'bounds')
        do z = max(lbound(u, 3), 1), min(ubound(u, 3), 7)
            call expect(u(0, 2, z) == 10 + 20*(z - 1), 'a periodic halo, and a neighbour''s cell')
        end do
        call claim_check(claim_array_close(cube))

        members = 1
        ends = [claim_team_rank(), 0, -claim_team_rank()]
        call claim_check(claim_all_reduce(members, claim_op_sum))
        call claim_check(claim_all_reduce(ends, claim_op_max))
        call expect(members == claim_team_size() .and. all(ends == [members - 1, 0, 0]), 'reduce')
        call expect(claim_all_reduce(ends(1:3:2), claim_op_max) == claim_invalid, 'a section')
    end subroutine

    recursive subroutine number_cyclically(parts, scale)
        type(claim_part), intent(in) :: parts(1)
        real(real32), intent(in) :: scale
        real(real32), pointer :: u(:)
        integer :: i
        call claim_part_pointer(parts(1), u)
        do i = lbound(u, 1), ubound(u, 1)
            u(i) = scale*real(claim_part_index(parts(1), 1, 1, i))
        end do
    end subroutine

    subroutine arrays_are_in_fortrans_order_and_survive_a_change(claim)
        type(claim_t), intent(in) :: claim
        type(claim_array) :: cube, dealt
        type(claim_change) :: change
        integer(int64) :: cells(140), largest
        real(real32) :: numbers(23)
        integer :: i

        call claim_check(claim_array_create(claim, claim_i64, [5, 4, 7], cube, halo=[1, 0, 1], &
                                            periodic=[.true., .false., .false.]))
        call claim_check(claim_infect(claim, start_team, cube))
        call claim_check(claim_array_create(claim, claim_f32, [23_int64], dealt, &
                                            split=[claim_cyclic], cycle=[3]))
        call claim_check(claim_array_for([dealt], number_cyclically, 2.0_real32))

        call claim_check(claim_reinvade_request(claim, 'places(1)', change))
        call expect(claim_change_leaving(change) == 1, 'leaving')
        call claim_check(claim_reinvade_confirm(change))
        call expect(claim_places(claim) == 1, 'places')

        call claim_check(claim_array_get(cube, 1, cells))
        call expect(all(cells == [(i, i=1, 140)]), 'the order of elements')
        call claim_check(claim_array_get(dealt, 1, numbers))
        call expect(all(nint(numbers) == [(2*i, i=1, 23)]), 'cyclic indices')
        call claim_check(claim_array_put(cube, 140, [999_int64]))
        call claim_check(claim_array_reduce(cube, claim_op_max, largest))
        call expect(largest == 999, 'put')
        call expect(claim_array_get(cube, 1, numbers) == claim_invalid, 'another type')
        call expect(claim_array_create(claim, claim_f32, [4], cube, halo=[-1]) == claim_invalid, &
                    'a negative halo')
        call expect(claim_array_create(claim, claim_f32, [4], cube, split=[claim_cyclic], &
                                       cycle=[-1]) == claim_invalid, 'a negative cycle')
        call expect(claim_array_create(claim, claim_f32, [4], cube, max_places=-1) == claim_invalid, &
                    'a negative number of places')
    end subroutine

    subroutine a_checkpoint_brings_arrays_and_state_back(claim)
        type(claim_t), intent(in) :: claim
        character(5), parameter :: names(2) = ['u    ', 'speed']
        type(claim_array) :: arrays(2)
        type(question) :: state
        logical :: found
        integer :: i, values(3)
        do i = 1, 2
            call claim_check(claim_array_create(claim, claim_i32, [3], arrays(i)))
            call claim_check(claim_array_put(arrays(i), 1, i*[1, 2, 3]))
        end do
        call claim_check(claim_restore('saved', 'test', names, arrays, found, state))
        call expect(.not. found, 'nothing is saved yet')
        call claim_check(claim_checkpoint('saved', 'test', names, arrays, question(number=12)))
        call claim_check(claim_restore('saved', 'test', names(2:), arrays(:1), found, state))
        call claim_check(claim_array_get(arrays(1), 1, values))
        call expect(found .and. state%number == 12 .and. all(values == [2, 4, 6]), 'restore')
    end subroutine

    recursive subroutine sum_gathered(job)
        type(reversal), intent(in) :: job
        type(claim_gathered) :: gathered
        type(claim_part) :: part
        integer(claim_index), pointer :: starts(:)
        integer, pointer :: slots(:), values(:), sums(:)
        integer :: i
        call claim_check(claim_gather_open(job%plan, gathered))
        call claim_check(claim_array_open(job%result, part))
        call claim_part_pointer(claim_part_share(part), sums)
        call claim_gathered_rows(gathered, starts, slots)
        call claim_gathered_values(gathered, values)
        call claim_check(claim_gather_fetch(job%plan))
        sums(:) = [(sum(values(slots(starts(i):starts(i + 1) - 1))), i=1, size(sums))]
        call claim_check(claim_array_close(job%result))
        call claim_check(claim_gather_close(job%plan))
    end subroutine

    subroutine a_gather_plan_fetches_the_named_elements()
        type(claim_array) :: source, indices
        type(reversal) :: job
        integer :: i, sums(3)
        call claim_check(claim_array_create(claim_current(), claim_i32, [9], source))
        call claim_check(claim_array_create(claim_current(), claim_i32, [2, 3], indices))
        call claim_check(claim_array_create(claim_current(), claim_i32, [3], job%result))
        call claim_check(claim_array_put(source, 1, [(10**i, i=0, 8)]))
        call claim_check(claim_array_put(indices, 1, [8, 0, 4, 4, 1, 7]))
        call claim_check(claim_gather_create(source, indices, job%plan))
        call claim_check(claim_team(sum_gathered, job))
        call claim_check(claim_array_get(job%result, 1, sums))
        call expect(all(sums == [100000001, 20000, 10000010]), 'gather')
        call claim_check(claim_gather_destroy(job%plan))
    end subroutine

    recursive subroutine start_team(cube)
        type(claim_array), intent(in) :: cube
        call claim_check(claim_team(number_cells, cube))
    end subroutine

    subroutine run_all()
        type(claim_t) :: claim
        call claim_check(claim_invade('places(2)', claim))
        call claim_check(claim_infect(claim, activities_take_a_copy_of_their_argument))
        call claim_check(claim_infect(claim, events_order_activities_at_any_place))
        call claim_check(claim_infect(claim, loops_include_both_ends))
        call claim_check(claim_infect(claim, a_gather_plan_fetches_the_named_elements))
        call a_checkpoint_brings_arrays_and_state_back(claim)
        call arrays_are_in_fortrans_order_and_survive_a_change(claim)
        call claim_check(claim_retreat(claim))
        print '(a)', 'passed'
    end subroutine
end module

program fortran
    use checks
    call claim_job_main(run_all)
end program
