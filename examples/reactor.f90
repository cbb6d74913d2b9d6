! A net inside a Fortran simulation. It stands in for the rates of two reactions, A -> B and
! 2 B -> C, and its Jacobian drives the Newton iterations of an implicit Euler step.
!
!   ./reactor                 writes rates.csv, from the formula
!   minnow train rates.csv --target da,db --layers "dense(32) tanh dense" --epochs 200 \
!       --lr 0.02 --schedule cosine -o rates
!   ./reactor rates           simulates with that model, beside the formula
program reactor
  use, intrinsic :: iso_fortran_env, only: real64
  use minnow
  implicit none
  real(real64), parameter :: tick = 0.01_real64
  character(256) :: path

  call get_command_argument(1, path)
  if (path == "") then
    call tabulate()
  else
    call simulate()
  end if

contains

  pure function rates(c)
    real(real64), intent(in) :: c(2)
    real(real64) :: rates(2)
    rates = [-2 * c(1), 2 * c(1) - 3 * c(2)**2]
  end function

  subroutine tabulate()
    real(real64) :: c(2)
    integer :: unit, i
    open (newunit=unit, file="rates.csv", action="write")
    write (unit, "(a)") "a,b,da,db"
    do i = 1, 2000
      call random_number(c)
      c = 1.2_real64 * c - 0.1_real64
      write (unit, "(*(es14.6, :, ','))") c, rates(c)
    end do
    close (unit)
  end subroutine

  subroutine simulate()
    type(minnow_model) :: model
    type(minnow_predictor) :: net
    real(real64) :: c(2), before(2), exact(2), f(2), jacobian(2, 2), m(2, 2), r(2), worst
    integer :: step, iteration

    call model%load(path)
    call net%create(model)
    c = [1, 0]
    exact = c
    worst = 0
    do step = 1, 200
      before = c
      do iteration = 1, 3 ! solves c = before + tick * f(c)
        call net%derive(c, f, jacobian)
        r = c - before - tick * f
        m = reshape([1, 0, 0, 1], [2, 2]) - tick * jacobian
        c = c - [m(2, 2) * r(1) - m(1, 2) * r(2), m(1, 1) * r(2) - m(2, 1) * r(1)] &
            / (m(1, 1) * m(2, 2) - m(1, 2) * m(2, 1))
      end do
      before = exact
      do iteration = 1, 20
        exact = before + tick * rates(exact)
      end do
      worst = max(worst, maxval(abs(c - exact)))
    end do
    print "(a, f6.4, a)", "200 steps: at most ", worst, " from the formula"
    call net%free()
    call model%free()
  end subroutine
end program
