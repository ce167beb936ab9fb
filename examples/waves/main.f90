! usage: waves SIDE ROUNDS
program waves
  use pond, only: ripple
  implicit none
  real, allocatable :: rise(:, :)

  call ripple(argument(1, least=20), argument(2, least=0), rise)
  print '(a, f10.3, a, f9.6)', 'volume', sum(dble(rise)), ', highest', maxval(rise)

contains

  integer function argument(position, least)
    integer, intent(in) :: position, least
    character(32) :: text
    integer :: status

    call get_command_argument(position, text)
    read (text, *, iostat=status) argument
    if (status /= 0) argument = -1
    if (argument < least) error stop 'usage: waves SIDE ROUNDS, with a side of 20 or more'
  end function

end program
