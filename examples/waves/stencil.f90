! One leapfrog step of the wave equation on a square grid whose rim stays at rest.
module stencil
  implicit none
  private
  public :: advance

  ! (speed * time step / cell)**2; the scheme is stable up to 0.5.
  real, parameter :: courant = 0.25

contains

  ! `other` holds the heights of the step before `now`, and gets those of the step after.
  subroutine advance(now, other)
    real, contiguous, intent(in) :: now(:, :)
    real, contiguous, intent(inout) :: other(:, :)
    integer :: j

    !$omp parallel do
    do j = 2, size(now, 2) - 1
      call advance_column(now(:, j - 1), now(:, j), now(:, j + 1), other(:, j))
    end do
  end subroutine

  subroutine advance_column(west, here, east, other)
    real, contiguous, intent(in) :: west(:), here(:), east(:)
    real, contiguous, intent(inout) :: other(:)
    integer :: i

    do i = 2, size(here) - 1
      other(i) = 2 * here(i) - other(i) + courant * (west(i) + east(i) + here(i - 1) + here(i + 1) - 4 * here(i))
    end do
  end subroutine

end module
