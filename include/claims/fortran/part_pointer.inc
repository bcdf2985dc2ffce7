! Pointers to one type of element: that which the including module gives to names in e.
private
public :: claim_part_pointer, claim_gathered_values

interface claim_part_pointer
    module procedure rank_1, rank_2, rank_3, rank_4
end interface

interface claim_gathered_values
    module procedure gathered_values
end interface

contains

recursive function whole_frame(f) result(elements)
    type(part_frame), intent(in) :: f
    pointer :: elements(:, :, :, :)
    target :: empty(1, 1, 1, 1)
    save :: empty
    elements => empty
    if (c_associated(f%start)) call c_f_pointer(f%start, elements, f%extent)
end function

recursive subroutine rank_1(part, elements, halo)
    type(claim_part), intent(in) :: part
    pointer :: elements(:), every(:, :, :, :)
    integer, intent(in), optional :: halo(1)
    type(part_frame) :: f
    f = frame_of(part, 1, storage_size(elements), halo)
    every => whole_frame(f)
    elements(f%lower(1):) => every(:f%count(1), 1, 1, 1)
end subroutine

recursive subroutine rank_2(part, elements, halo)
    type(claim_part), intent(in) :: part
    pointer :: elements(:, :), every(:, :, :, :)
    integer, intent(in), optional :: halo(2)
    type(part_frame) :: f
    f = frame_of(part, 2, storage_size(elements), halo)
    every => whole_frame(f)
    elements(f%lower(1):, f%lower(2):) => every(:f%count(1), :f%count(2), 1, 1)
end subroutine

recursive subroutine rank_3(part, elements, halo)
    type(claim_part), intent(in) :: part
    pointer :: elements(:, :, :), every(:, :, :, :)
    integer, intent(in), optional :: halo(3)
    type(part_frame) :: f
    f = frame_of(part, 3, storage_size(elements), halo)
    every => whole_frame(f)
    elements(f%lower(1):, f%lower(2):, f%lower(3):) => &
        every(:f%count(1), :f%count(2), :f%count(3), 1)
end subroutine

recursive subroutine rank_4(part, elements, halo)
    type(claim_part), intent(in) :: part
    pointer :: elements(:, :, :, :), every(:, :, :, :)
    integer, intent(in), optional :: halo(4)
    type(part_frame) :: f
    f = frame_of(part, 4, storage_size(elements), halo)
    every => whole_frame(f)
    elements(f%lower(1):, f%lower(2):, f%lower(3):, f%lower(4):) => &
        every(:f%count(1), :f%count(2), :f%count(3), :f%count(4))
end subroutine

! Its bounds begin at 0, as the slots do.
recursive subroutine gathered_values(gathered, elements)
    type(claim_gathered), intent(in) :: gathered
    pointer :: elements(:), every(:, :, :, :)
    type(part_frame) :: f
    f = part_frame(gathered%values)
    f%extent(1) = count_gathered(gathered)
    every => whole_frame(f)
    elements(0:) => every(:f%extent(1), 1, 1, 1)
end subroutine
