! Usage: heat_fortran [CONSTRAINT...]
! Heat spreads over a plate. Each step asks for the next constraint, and the arrays follow.
module plate
    use, intrinsic :: iso_fortran_env, only: real64
    use claims
    implicit none
    integer, parameter :: nx = 80, ny = 96, steps = 24

contains

    recursive subroutine ignite(parts)
        type(claim_part), intent(in) :: parts(1)
        real(real64), pointer :: u(:, :)
        integer :: x, y
        call claim_part_pointer(parts(1), u)
        do y = lbound(u, 2), ubound(u, 2)
            do x = lbound(u, 1), ubound(u, 1)
                u(x, y) = mod((y - 1)*(x + 2), 17)
            end do
        end do
    end subroutine

    recursive subroutine diffuse(parts)
        type(claim_part), intent(in) :: parts(2)
        real(real64), pointer :: u(:, :), next(:, :)
        integer :: x, y
        call claim_part_pointer(parts(1), u, halo=[1, 1])
        call claim_part_pointer(parts(2), next)
        do y = lbound(next, 2), ubound(next, 2)
            do x = lbound(next, 1), ubound(next, 1)
                next(x, y) = 0.2_real64*(((u(x, y - 1) + u(x, y + 1)) + &
                                          (u(x - 1, y) + u(x + 1, y))) + u(x, y))
            end do
        end do
    end subroutine

    subroutine simulate()
        type(claim_t) :: claim
        type(claim_array) :: plates(2)
        character(200) :: want
        real(real64) :: energy
        integer :: i, step, most_places

        call claim_check(claim_invade('cores(1)', claim))
        do i = 1, 2
            call claim_check(claim_array_create(claim, claim_f64, [nx, ny], plates(i), &
                                                halo=[1, 1], follow=.true.))
        end do
        call claim_check(claim_array_for(plates(1:1), ignite))

        want = 'cores(1,all)'
        most_places = 0
        do step = 0, steps - 1
            if (command_argument_count() > 0) &
                call get_command_argument(1 + mod(step, command_argument_count()), want)
            call claim_check(claim_reinvade_with(claim, want))
            most_places = max(most_places, claim_places(claim))

            call claim_check(claim_array_exchange(plates(1)))
            call claim_check(claim_array_for(plates, diffuse))
            plates = [plates(2), plates(1)]
        end do
        call claim_check(claim_array_dot(plates(1), plates(1), energy))
        print '(a, es22.16, a, i0, a)', 'energy ', energy, ', on up to ', most_places, ' places'
        call claim_check(claim_retreat(claim))
    end subroutine
end module

program heat
    use plate
    call claim_job_main(simulate)
end program
