! Claims, their changes and their places.
module claims_invade
    use claims_base
    implicit none

    type :: claim_constraint
        type(c_ptr), private :: pointer = c_null_ptr
    end type

    type, bind(c) :: claim_change
        type(c_ptr), private :: pointer = c_null_ptr
    end type

    type, bind(c) :: claim_place_info
        type(claim_t) :: claim
        integer(c_int) :: index, cores, host, tile, numa_node
    end type

    abstract interface
        subroutine claim_app()
        end subroutine
    end interface

    procedure(claim_app), pointer, private :: running_app

    ! These take a constraint or its text. In a time-step loop, parse the text once.
    interface claim_invade
        module procedure invade, invade_text
    end interface

    interface claim_reinvade
        module procedure reinvade, reinvade_text
    end interface

    interface claim_reinvade_with
        module procedure reinvade_with, reinvade_with_text
    end interface

    interface claim_reinvade_request
        module procedure request, request_text
    end interface

    interface
        integer(c_int) function claim_retreat(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        type(claim_t) function claim_current() bind(c)
            import
        end function

        integer(c_int) function claim_cores(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        integer(c_int) function claim_places(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        integer(c_int) function claim_alternative(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        integer(c_int) function claim_enter(claim) bind(c)
            import
            type(claim_t), value :: claim
        end function

        integer(c_int) function claim_leave() bind(c)
            import
        end function

        type(claim_place) function claim_here() bind(c)
            import
        end function

        type(claim_place) function claim_nth_place(claim, index) bind(c)
            import
            type(claim_t), value :: claim
            integer(c_int), value :: index
        end function

        integer(c_int) function claim_place_inspect(place, info) bind(c)
            import
            type(claim_place), value :: place
            type(claim_place_info), intent(out) :: info
        end function

        integer(c_int) function claim_reinvade_confirm(change) bind(c)
            import
            type(claim_change), value :: change
        end function

        integer(c_int) function claim_reinvade_cancel(change) bind(c)
            import
            type(claim_change), value :: change
        end function

        integer(c_int) function claim_change_arriving(change) bind(c)
            import
            type(claim_change), value :: change
        end function

        integer(c_int) function claim_change_leaving(change) bind(c)
            import
            type(claim_change), value :: change
        end function

        type(claim_place) function claim_change_nth_arriving(change, index) bind(c)
            import
            type(claim_change), value :: change
            integer(c_int), value :: index
        end function

        type(claim_place) function claim_change_nth_leaving(change, index) bind(c)
            import
            type(claim_change), value :: change
            integer(c_int), value :: index
        end function

        integer(c_int) function c_invade(want, claim) bind(c, name='claim_invade')
            import
            type(c_ptr), value :: want
            type(claim_t), intent(out) :: claim
        end function

        integer(c_int) function c_reinvade(claim, want) bind(c, name='claim_reinvade')
            import
            type(claim_t), value :: claim
            type(c_ptr), value :: want
        end function

        integer(c_int) function c_reinvade_with(claim, want, fn, arg) &
            bind(c, name='claim_reinvade_with')
            import
            type(claim_t), value :: claim
            type(c_ptr), value :: want
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
        end function

        integer(c_int) function c_request(claim, want, change) &
            bind(c, name='claim_reinvade_request')
            import
            type(claim_t), value :: claim
            type(c_ptr), value :: want
            type(claim_change), intent(out) :: change
        end function

        integer(c_int) function c_job_main(argc, argv, app) bind(c, name='claim_job_main')
            import
            integer(c_int), value :: argc
            type(c_ptr), intent(in) :: argv(*)
            type(c_funptr), value :: app
        end function

        type(c_ptr) function c_parse(text) bind(c, name='claim_constraint_parse')
            import
            character(kind=c_char), intent(in) :: text(*)
        end function

        subroutine c_free(want) bind(c, name='claim_constraint_free')
            import
            type(c_ptr), value :: want
        end subroutine
    end interface

contains

    integer(c_int) function run_app() bind(c, name='')
        call running_app()
        run_app = 0
    end function

    ! Run a subroutine that has no arguments outside any claim. Under an MPI launcher only rank 0
    ! does, and its claims span the job. Stops the program if the job cannot be started.
    subroutine claim_job_main(app)
        procedure(claim_app) :: app
        running_app => app
        if (c_job_main(0, [c_null_ptr], c_funloc(run_app)) /= 0) stop 1
    end subroutine

    ! A typo shows when the constraint is used.
    recursive type(claim_constraint) function claim_constraint_parse(text) result(want)
        character(*), intent(in) :: text
        want%pointer = c_parse(c_text(text))
    end function

    recursive subroutine claim_constraint_free(want)
        type(claim_constraint), intent(inout) :: want
        call c_free(want%pointer)
        want%pointer = c_null_ptr
    end subroutine

    recursive integer function invade(want, claim)
        type(claim_constraint), intent(in) :: want
        type(claim_t), intent(out) :: claim
        invade = c_invade(want%pointer, claim)
    end function

    recursive integer function invade_text(text, claim)
        character(*), intent(in) :: text
        type(claim_t), intent(out) :: claim
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        invade_text = invade(want, claim)
        call claim_constraint_free(want)
    end function

    recursive integer function reinvade(claim, want)
        type(claim_t), intent(in) :: claim
        type(claim_constraint), intent(in) :: want
        reinvade = c_reinvade(claim, want%pointer)
    end function

    recursive integer function reinvade_text(claim, text)
        type(claim_t), intent(in) :: claim
        character(*), intent(in) :: text
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        reinvade_text = reinvade(claim, want)
        call claim_constraint_free(want)
    end function

    recursive integer function reinvade_with(claim, want)
        type(claim_t), intent(in) :: claim
        type(claim_constraint), intent(in) :: want
        reinvade_with = c_reinvade_with(claim, want%pointer, c_null_funptr, c_null_ptr)
    end function

    recursive integer function reinvade_with_text(claim, text)
        type(claim_t), intent(in) :: claim
        character(*), intent(in) :: text
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        reinvade_with_text = reinvade_with(claim, want)
        call claim_constraint_free(want)
    end function

    recursive integer function request(claim, want, change)
        type(claim_t), intent(in) :: claim
        type(claim_constraint), intent(in) :: want
        type(claim_change), intent(out) :: change
        request = c_request(claim, want%pointer, change)
    end function

    recursive integer function request_text(claim, text, change)
        type(claim_t), intent(in) :: claim
        character(*), intent(in) :: text
        type(claim_change), intent(out) :: change
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        request_text = request(claim, want, change)
        call claim_constraint_free(want)
    end function
end module
