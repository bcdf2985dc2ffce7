! Statuses, handles, and the conversions that the other parts share.
module claims_base
    use, intrinsic :: iso_c_binding
    implicit none

    enum, bind(c)
        enumerator :: claim_ok = 0, claim_not_enough_resources, claim_invalid, claim_busy, &
                      claim_no_such_place, claim_no_memory, claim_system, claim_failed, &
                      claim_interrupted_status
        enumerator :: claim_f64 = 1, claim_f32, claim_i8, claim_i16, claim_i32, claim_i64
        enumerator :: claim_c64 = 11, claim_c128
        enumerator :: claim_op_sum = 1, claim_op_min, claim_op_max
    end enum

    ! The kind of the indices that the library passes.
    integer, parameter :: claim_index = c_int64_t

    type, bind(c) :: claim_t
        integer(c_int64_t) :: id = 0
    end type

    type, bind(c) :: claim_place
        integer(c_int64_t) :: id = 0
    end type

    type, bind(c) :: claim_array
        integer(c_int64_t) :: id = 0
    end type

    interface
        type(c_ptr) function c_error() bind(c, name='claim_error')
            import
        end function

        subroutine c_fail(status, why) bind(c, name='claim_fail')
            import
            integer(c_int), value :: status
            character(kind=c_char), intent(in) :: why(*)
        end subroutine

        integer(c_int) function c_refuse(status, why) bind(c, name='claim_set_error')
            import
            integer(c_int), value :: status
            character(kind=c_char), intent(in) :: why(*)
        end function

        integer(c_size_t) function c_length(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    recursive function claim_error() result(sentence)
        character(:), allocatable :: sentence
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(c_error(), letters, [c_length(c_error())])
        allocate (character(size(letters)) :: sentence)
        sentence = transfer(letters, sentence)
    end function

    ! Stop the program with claim_error(), unless the status is claim_ok.
    recursive subroutine claim_check(status)
        use, intrinsic :: iso_fortran_env, only: error_unit
        integer, intent(in) :: status
        if (status == claim_ok) return
        write (error_unit, '(a)') claim_error()
        stop 1
    end subroutine

    recursive subroutine claim_fail(status, why)
        integer, intent(in) :: status
        character(*), intent(in) :: why
        call c_fail(status, c_text(why))
    end subroutine

    recursive integer function refuse(why)
        character(*), intent(in) :: why
        refuse = c_refuse(claim_invalid, c_text(why))
    end function

    recursive pure function c_text(text)
        character(*), intent(in) :: text
        character(len_trim(text) + 1, c_char) :: c_text
        c_text = trim(text)//c_null_char
    end function

    recursive type(c_ptr) function address_of(anything)
        type(*), target :: anything
        address_of = c_loc(anything)
    end function

    ! A closure's bytes. Without any, the closure is a null pointer of size 0.
    recursive type(c_ptr) function closure_of(arg)
        class(*), optional, target :: arg
        closure_of = c_null_ptr
        if (present(arg)) closure_of = address_of(arg)
    end function

    recursive integer(c_size_t) function size_of(arg)
        class(*), optional :: arg
        size_of = 0
        if (present(arg)) size_of = storage_size(arg, c_size_t)/8
    end function

    ! Whether the elements follow each other in memory.
    recursive logical function is_packed(values)
        class(*), intent(in), target :: values(:)
        is_packed = size(values) < 2
        if (is_packed) return
        is_packed = transfer(address_of(values(2)), 0_c_intptr_t) - &
                    transfer(address_of(values(1)), 0_c_intptr_t) == size_of(values(1))
    end function

    ! Lets callers give indices of either kind.
    recursive integer(claim_index) function as_index(number)
        class(*), intent(in) :: number
        select type (number)
        type is (integer(c_int32_t))
            as_index = number
        type is (integer(c_int64_t))
            as_index = number
        class default
            error stop 'claims: an index or extent must be an integer of 32 or 64 bits'
        end select
    end function

    ! 0 for a type that the library has no arithmetic for.
    recursive integer function type_of(value)
        class(*), intent(in) :: value
        select type (value)
        type is (real(c_double))
            type_of = claim_f64
        type is (real(c_float))
            type_of = claim_f32
        type is (integer(c_int8_t))
            type_of = claim_i8
        type is (integer(c_int16_t))
            type_of = claim_i16
        type is (integer(c_int32_t))
            type_of = claim_i32
        type is (integer(c_int64_t))
            type_of = claim_i64
        type is (complex(c_float_complex))
            type_of = claim_c64
        type is (complex(c_double_complex))
            type_of = claim_c128
        class default
            type_of = 0
        end select
    end function
end module
