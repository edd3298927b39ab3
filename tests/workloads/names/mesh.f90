! SPDX-License-Identifier: GPL-2.0
! The counts are in the main program. The C library has a step() too.
module mesh
contains
  subroutine relax(x)
    real :: x
    x = x / 2
  end subroutine
end module

module fluid
contains
  subroutine relax(x)
    real :: x
    x = x / 3
  end subroutine
end module

subroutine step(x)
  real :: x
  x = x + 1
end subroutine

program model
  use mesh, only: relax
  use fluid, only: relax_fluid => relax
  real :: x = 1
  do i = 1, 10
    call relax(x)        ! 10 of mesh's
    call relax_fluid(x)  ! 20 of fluid's
    call relax_fluid(x)
    call step(x)         ! 10 of step
    if (i > 3) call tidy ! 7 of tidy
  end do
contains
  subroutine tidy
    x = abs(x)
  end subroutine
end program
