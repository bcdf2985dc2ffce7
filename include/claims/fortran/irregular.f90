! Gather plans, and the costs of rows.
module claims_irregular
    use claims_array
    implicit none

    type, bind(c) :: claim_gather
        integer(c_int64_t) :: id = 0
    end type

    ! claim_gathered_rows and claim_gathered_values give its arrays.
    type, bind(c) :: claim_gathered
        type(c_ptr) :: values, slots, starts
        integer(c_size_t) :: rows
    end type

    interface
        integer(c_int) function claim_gather_create(source, indices, plan) bind(c)
            import
            type(claim_array), value :: source, indices
            type(claim_gather), intent(out) :: plan
        end function

        integer(c_int) function claim_gather_destroy(plan) bind(c)
            import
            type(claim_gather), value :: plan
        end function

        integer(c_int) function claim_gather_open(plan, gathered) bind(c)
            import
            type(claim_gather), value :: plan
            type(claim_gathered), intent(out) :: gathered
        end function

        integer(c_int) function claim_gather_close(plan) bind(c)
            import
            type(claim_gather), value :: plan
        end function

        integer(c_int) function claim_gather_fetch(plan) bind(c)
            import
            type(claim_gather), value :: plan
        end function

        integer(c_int) function claim_array_weigh(array, costs, move_cost) bind(c)
            import
            type(claim_array), value :: array, costs
            real(c_double), value :: move_cost
        end function
    end interface

contains

    ! Row i of the member's share has slots(starts(i):starts(i + 1) - 1).
    recursive subroutine claim_gathered_rows(gathered, starts, slots)
        type(claim_gathered), intent(in) :: gathered
        integer(claim_index), pointer, intent(out) :: starts(:)
        integer(c_int32_t), pointer, intent(out) :: slots(:)
        integer(c_int32_t), pointer :: from_one(:)
        integer(claim_index), target, save :: no_rows(1) = 0
        integer(c_int32_t), target, save :: no_slots(0)
        starts => no_rows
        slots => no_slots
        if (gathered%rows == 0) return
        call c_f_pointer(gathered%starts, starts, [gathered%rows + 1])
        if (starts(size(starts)) == 0) return
        call c_f_pointer(gathered%slots, from_one, [starts(size(starts))])
        slots(0:) => from_one
    end subroutine

    ! How many values the member's slots reach.
    recursive integer function count_gathered(gathered)
        type(claim_gathered), intent(in) :: gathered
        integer(claim_index), pointer :: starts(:)
        integer(c_int32_t), pointer :: slots(:)
        call claim_gathered_rows(gathered, starts, slots)
        count_gathered = max(maxval(slots(starts(1):starts(size(starts)) - 1)) + 1, 0)
    end function
end module
