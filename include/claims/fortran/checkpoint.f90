! Checkpoints. `names` has a name for each array, and `state` is one scalar of any type.
module claims_checkpoint
    use claims_base
    implicit none

    type, bind(c) :: c_named_array
        type(c_ptr) :: name
        type(claim_array) :: array
    end type

    type, bind(c) :: c_state
        type(c_ptr) :: kind, arrays
        integer(c_size_t) :: count
        type(c_ptr) :: bytes
        integer(c_size_t) :: size
    end type

    interface
        integer(c_int) function c_checkpoint(path, state) bind(c, name='claim_checkpoint')
            import
            character(kind=c_char), intent(in) :: path(*)
            type(c_state), intent(in) :: state
        end function

        integer(c_int) function c_restore(path, state, found) bind(c, name='claim_restore')
            import
            character(kind=c_char), intent(in) :: path(*)
            type(c_state), intent(in) :: state
            logical(c_bool), intent(inout) :: found
        end function

        logical(c_bool) function claim_checkpoint_is_due(seconds) bind(c)
            import
            real(c_double), value :: seconds
        end function

        logical(c_bool) function claim_is_restarted() bind(c)
            import
        end function
    end interface

contains

    recursive integer function claim_checkpoint(path, kind, names, arrays, state) result(status)
        character(*), intent(in) :: path, kind, names(:)
        type(claim_array), intent(in) :: arrays(:)
        class(*), intent(in), optional, target :: state
        status = save_or_restore(path, kind, names, arrays, closure_of(state), size_of(state))
    end function

    recursive integer function claim_restore(path, kind, names, arrays, found, state) result(status)
        character(*), intent(in) :: path, kind, names(:)
        type(claim_array), intent(in) :: arrays(:)
        logical, intent(out) :: found
        class(*), intent(inout), optional, target :: state
        logical(c_bool) :: was_found
        was_found = .false.
        status = save_or_restore(path, kind, names, arrays, closure_of(state), size_of(state), &
                                 was_found)
        found = was_found
    end function

    recursive integer function save_or_restore(path, kind, names, arrays, bytes, length, found) &
        result(status)
        character(*), intent(in) :: path, kind, names(:)
        type(claim_array), intent(in) :: arrays(:)
        type(c_ptr), intent(in) :: bytes
        integer(c_size_t), intent(in) :: length
        logical(c_bool), intent(inout), optional :: found
        character(len(kind) + 1, c_char), target :: c_kind
        character(len(names) + 1, c_char), target :: c_names(size(names))
        type(c_named_array), target :: named(size(names) + 1)
        type(c_state) :: state
        integer :: i

        if (size(names) /= size(arrays)) then
            status = refuse('a checkpoint needs as many names as arrays')
            return
        end if
        c_kind = c_text(kind)
        do i = 1, size(names)
            c_names(i) = c_text(names(i))
            named(i) = c_named_array(c_loc(c_names(i) (1:1)), arrays(i))
        end do
        state = c_state(c_loc(c_kind(1:1)), c_loc(named), size(names), bytes, length)
        if (present(found)) then
            status = c_restore(c_text(path), state, found)
        else
            status = c_checkpoint(c_text(path), state)
        end if
    end function
end module
