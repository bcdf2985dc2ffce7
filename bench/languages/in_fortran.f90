! usage: in-fortran loop|stencil
module work
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use claims
    implicit none
    integer, parameter :: loop_length = 100, loop_count = 200000, grid = 512, sweeps = 400
    real(real64) :: values(loop_length) = 0

contains

    recursive subroutine add_one(first, last)
        integer(claim_index), intent(in) :: first, last
        values(first:last) = values(first:last) + 1
    end subroutine

    real(real64) function loops()
        integer :: i
        do i = 1, loop_count
            call claim_check(claim_for(1, loop_length, add_one))
        end do
        loops = values(loop_length)
    end function

    ! Dummy arguments cannot overlap, so this vectorizes where a loop over pointers does not.
    recursive subroutine smooth(u, next)
        real(real64), intent(in) :: u(0:, 0:)
        real(real64), intent(out) :: next(:, :)
        integer :: x, y
        do y = 1, size(next, 2)
            do x = 1, size(next, 1)
                next(x, y) = ((u(x, y - 1) + u(x, y + 1)) + (u(x - 1, y) + u(x + 1, y)))/4 + 1
            end do
        end do
    end subroutine

    recursive subroutine sweep(parts)
        type(claim_part), intent(in) :: parts(2)
        real(real64), pointer :: u(:, :), next(:, :)
        call claim_part_pointer(parts(1), u, halo=[1, 1])
        call claim_part_pointer(parts(2), next)
        call smooth(u, next)
    end subroutine

    real(real64) function stencil() result(total)
        type(claim_array) :: grids(2)
        integer :: i
        do i = 1, 2
            call claim_check(claim_array_create(claim_current(), claim_f64, [grid, grid], &
                                                grids(i), halo=[1, 1]))
        end do
        do i = 1, sweeps
            call claim_check(claim_array_exchange(grids(1)))
            call claim_check(claim_array_for(grids, sweep))
            grids = [grids(2), grids(1)]
        end do
        call claim_check(claim_array_reduce(grids(1), claim_op_sum, total))
    end function

    subroutine measure()
        character(10) :: name
        integer(int64) :: start, finish, rate
        real(real64) :: answer
        call get_command_argument(1, name)
        call system_clock(start, rate)
        if (name == 'loop') then
            answer = loops()
        else
            answer = stencil()
        end if
        call system_clock(finish)
        print '(a, f0.6)', 'cost ', 1000*real(finish - start, real64)/rate, 'answer ', answer
    end subroutine
end module

program in_fortran
    use work
    type(claim_t) :: claim
    call claim_check(claim_invade('cores(2) && places(1)', claim))
    call claim_check(claim_infect(claim, measure))
    call claim_check(claim_retreat(claim))
end program
