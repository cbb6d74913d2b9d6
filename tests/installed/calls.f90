! Each call of the Fortran module, on the linear model that test_fortran.py makes.
program calls
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use, intrinsic :: ieee_arithmetic
  use minnow
  implicit none
  integer, parameter :: samples = 600
  real(real64), parameter :: weights(2, 3) = reshape([1, 4, 2, 5, 3, 6], [2, 3]), biases(2) = [7, 8]
  type(minnow_model) :: model
  type(minnow_predictor) :: net
  real(real64) :: x(3, samples), y(2, samples), jacobian(2, 3, samples), wanted(2, samples)
  real(real32) :: y32(2, samples), jacobian32(2, 3, samples)
  character(200) :: message
  integer :: stat

  call model%load("nothing", stat, message)
  call expect(stat == minnow_bad_data .and. index(message, "nothing") > 0, "a missing file")
  call net%create(model, stat, message)
  call expect(stat == minnow_bad_usage .and. message == "the model is not loaded", "no model")
  call net%run(x, y, stat, message)
  call expect(stat == minnow_bad_usage, "no predictor")

  call model%load("linear   ", stat)
  call expect(stat == 0 .and. model%features() == 3 .and. model%outputs() == 2, "sizes")
  call expect(model%input_name(3) == "depth" .and. model%target_name(1) == "u", "names")
  call expect(model%input_name(0) // model%input_name(4) // model%class_name(1) == "", "no names")
  call net%create(model)
  call random_number(x)
  wanted = matmul(weights, x) + spread(biases, 2, samples)

  call net%run(x(:, 5), y(:, 5))
  call net%run(real(x(:, 5), real32), y32(:, 5))
  call expect(near([y(:, 5) - wanted(:, 5), y32(:, 5) - wanted(:, 5)]), "one sample")
  call net%run(x(:, ::2), y(:, ::2))
  call net%run(real(x, real32), y32)
  call expect(near([y(:, ::2) - wanted(:, ::2), y32 - wanted]), "many samples")
  call net%derive(x(:, 9), y(:, 1), jacobian(:, :, 1))
  call net%derive(real(x(:, 9), real32), y32(:, 1), jacobian32(:, :, 1))
  call expect(near([jacobian(:, :, 1) - weights, jacobian32(:, :, 1) - weights]), "one Jacobian")
  call net%derive(x, y, jacobian)
  call net%derive(real(x, real32), y32, jacobian32)
  call expect(near([y - wanted, jacobian - spread(weights, 3, samples), jacobian32 - jacobian]), &
              "many Jacobians")

  call net%run(transpose(x), y, stat, message)
  call expect(message == "x has the shape (600, 3), but the model needs (3, 3)", "a turned x")
  call net%derive(x(:, 1), y(:, 1), jacobian(:, :2, 1), stat, message)
  call expect(message == "jacobian has the shape (2, 2), but the model needs (2, 3)", "a shape")
  x(1, 300) = ieee_value(x(1, 1), ieee_positive_inf)
  call net%run(x, y, stat, message)
  call expect(stat == minnow_bad_data .and. index(message, "row 44 ") > 0 .and. &
              index(message, "(row 1 is sample 257)") > 0, "an infinite input")
  call net%free()
  call model%free()
  print "(a)", "passed"
  call model%load("nothing")

contains

  logical function near(gaps)
    real(real64), intent(in) :: gaps(:)
    near = all(abs(gaps) < 1e-5_real64)
  end function

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) print "(4a)", "failed: ", what, "; ", trim(message)
  end subroutine
end program
