! Claims for Fortran. Compile this file with the program, as a module belongs to one compiler.
! The calls mean what they do in C; those that can fail return claim_ok or the reason's status.
include 'fortran/base.f90'
include 'fortran/invade.f90'
include 'fortran/activity.f90'
include 'fortran/array.f90'
include 'fortran/irregular.f90'
include 'fortran/part_pointer.f90'
include 'fortran/checkpoint.f90'

module claims
    use claims_invade
    use claims_activity
    use claims_irregular
    use claims_checkpoint
    use claims_pointer_f64
    use claims_pointer_f32
    use claims_pointer_i32
    use claims_pointer_i64
    use claims_pointer_c64
    use claims_pointer_c128
    implicit none
    private

    public :: claim_ok, claim_not_enough_resources, claim_invalid, claim_busy, claim_no_such_place
    public :: claim_no_memory, claim_system, claim_failed, claim_interrupted_status, claim_f64
    public :: claim_f32, claim_i8, claim_i16, claim_i32, claim_i64, claim_c64, claim_c128
    public :: claim_op_sum, claim_op_min, claim_op_max, claim_index, claim_t, claim_place
    public :: claim_array, claim_error, claim_check, claim_fail, claim_constraint, claim_change
    public :: claim_place_info, claim_invade, claim_reinvade, claim_reinvade_with
    public :: claim_reinvade_request, claim_retreat, claim_current, claim_cores, claim_places
    public :: claim_alternative, claim_enter, claim_leave, claim_here, claim_nth_place
    public :: claim_place_inspect, claim_reinvade_confirm, claim_reinvade_cancel
    public :: claim_change_arriving, claim_change_leaving, claim_change_nth_arriving
    public :: claim_change_nth_leaving, claim_job_main, claim_constraint_parse
    public :: claim_constraint_free, claim_scope, claim_all_reduce, claim_finish_begin
    public :: claim_finish_end, claim_yield, claim_barrier, claim_team_rank, claim_team_size
    public :: claim_team_place_rank, claim_team_place_size, claim_infect, claim_at, claim_async
    public :: claim_at_async, claim_team, claim_for, claim_sum, claim_whole, claim_block
    public :: claim_async_anywhere, claim_async_after, claim_events, claim_event
    public :: claim_events_create, claim_events_destroy, claim_event_post, claim_event_wait
    public :: claim_cyclic, claim_replicated, claim_part, claim_array_destroy
    public :: claim_array_rebalance, claim_rebalance, claim_array_copy, claim_array_dot
    public :: claim_array_open, claim_array_close, claim_part_share, claim_array_exchange
    public :: claim_array_exchange_begin, claim_array_exchange_end, claim_array_create
    public :: claim_array_put, claim_array_get, claim_array_reduce, claim_array_for
    public :: claim_array_save, claim_array_restore, claim_part_index, claim_part_pointer
    public :: claim_checkpoint, claim_restore, claim_checkpoint_is_due, claim_is_restarted
    public :: claim_gather, claim_gathered, claim_gather_create, claim_gather_destroy
    public :: claim_gather_open, claim_gather_close, claim_gather_fetch, claim_gathered_rows
    public :: claim_gathered_values, claim_array_weigh
end module
