! Claims for Fortran. Compile this file with the program, as a module belongs to one compiler.
! The calls mean what they do in C; those that can fail return claim_ok or the reason's status.
module claims
    use, intrinsic :: iso_c_binding
    implicit none
    private

    public :: claim_invade, claim_reinvade, claim_infect, claim_retreat, claim_check, claim_error
    public :: claim_current, claim_cores, claim_places, claim_yield
    public :: claim_constraint_parse, claim_constraint_free

    enum, bind(c)
        enumerator :: claim_ok = 0, claim_not_enough_resources, claim_invalid, claim_busy, &
                      claim_no_such_place, claim_no_memory, claim_system, claim_failed
    end enum
    public :: claim_ok, claim_not_enough_resources, claim_invalid, claim_busy, &
              claim_no_such_place, claim_no_memory, claim_system, claim_failed

    type, bind(c), public :: claim_t
        integer(c_int64_t) :: id = 0
    end type

    type, public :: claim_constraint
        type(c_ptr), private :: pointer = c_null_ptr
    end type

    abstract interface
        subroutine activity()
        end subroutine
    end interface

    type :: closure
        procedure(activity), pointer, nopass :: body
    end type

    ! Both take a constraint or its text. In a time-step loop, parse the text once.
    interface claim_invade
        module procedure invade, invade_text
    end interface

    interface claim_reinvade
        module procedure reinvade, reinvade_text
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

        subroutine claim_yield() bind(c)
        end subroutine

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

        integer(c_int) function c_infect(claim, fn, arg, size) bind(c, name='claim_infect')
            import
            type(claim_t), value :: claim
            type(c_funptr), value :: fn
            type(c_ptr), value :: arg
            integer(c_size_t), value :: size
        end function

        type(c_ptr) function c_parse(text) bind(c, name='claim_constraint_parse')
            import
            character(kind=c_char), intent(in) :: text(*)
        end function

        subroutine c_free(want) bind(c, name='claim_constraint_free')
            import
            type(c_ptr), value :: want
        end subroutine

        type(c_ptr) function c_error() bind(c, name='claim_error')
            import
        end function

        integer(c_size_t) function c_length(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    ! A typo shows when the constraint is used.
    type(claim_constraint) function claim_constraint_parse(text) result(want)
        character(*), intent(in) :: text
        want%pointer = c_parse(trim(text)//c_null_char)
    end function

    subroutine claim_constraint_free(want)
        type(claim_constraint), intent(inout) :: want
        call c_free(want%pointer)
        want%pointer = c_null_ptr
    end subroutine

    integer function invade(want, claim)
        type(claim_constraint), intent(in) :: want
        type(claim_t), intent(out) :: claim
        invade = c_invade(want%pointer, claim)
    end function

    integer function invade_text(text, claim)
        character(*), intent(in) :: text
        type(claim_t), intent(out) :: claim
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        invade_text = invade(want, claim)
        call claim_constraint_free(want)
    end function

    integer function reinvade(claim, want)
        type(claim_t), intent(in) :: claim
        type(claim_constraint), intent(in) :: want
        reinvade = c_reinvade(claim, want%pointer)
    end function

    integer function reinvade_text(claim, text)
        type(claim_t), intent(in) :: claim
        character(*), intent(in) :: text
        type(claim_constraint) :: want
        want = claim_constraint_parse(text)
        reinvade_text = reinvade(claim, want)
        call claim_constraint_free(want)
    end function

    recursive subroutine run_closure(arg) bind(c, name='')
        type(c_ptr), value :: arg
        type(closure), pointer :: wrapped
        call c_f_pointer(arg, wrapped)
        call wrapped%body()
    end subroutine

    ! Run a subroutine that has no arguments in the claim.
    recursive integer function claim_infect(claim, body) result(status)
        type(claim_t), intent(in) :: claim
        procedure(activity) :: body
        type(closure), target :: wrapped
        wrapped%body => body
        status = c_infect(claim, c_funloc(run_closure), c_loc(wrapped), 0_c_size_t)
    end function

    function claim_error() result(sentence)
        character(:), allocatable :: sentence
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(c_error(), letters, [c_length(c_error())])
        allocate (character(size(letters)) :: sentence)
        sentence = transfer(letters, sentence)
    end function

    ! Stop the program with claim_error(), unless the status is claim_ok.
    subroutine claim_check(status)
        use, intrinsic :: iso_fortran_env, only: error_unit
        integer, intent(in) :: status
        if (status == claim_ok) return
        write (error_unit, '(a)') claim_error()
        stop 1
    end subroutine
end module
