! The surface of a square pond, after a drop has fallen into it.
module pond
  use stencil, only: advance
  implicit none
  private
  public :: ripple

  ! The bed lies this far down. Heights are measured from it, which keeps them clear of slow subnormal numbers.
  real, parameter :: depth = 1

contains

  ! The rise of each cell above the calm surface, after twice `rounds` steps.
  subroutine ripple(side, rounds, rise)
    integer, intent(in) :: side, rounds
    real, allocatable, intent(out) :: rise(:, :)
    real, allocatable :: even(:, :), odd(:, :)
    integer :: round

    allocate (even(side, side), source=depth)
    even(side / 3:side / 3 + 8, side / 2:side / 2 + 8) = depth + 1
    odd = even
    do round = 1, rounds
      call advance(even, odd)
      call advance(odd, even)
    end do
    rise = even - depth
  end subroutine

end module
