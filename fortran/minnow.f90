! minnow's predictor, for Fortran 2008. Compile this file with the program, and link with -lminnow.
!
! A sample is a column: x(features, samples) gives y(outputs, samples), and one sample may be a plain
! vector. Indices count from 1. As with ALLOCATE, a failure sets `stat` to a nonzero minnow_status
! and `errmsg` to its cause; without `stat`, it prints the cause and ends the program.
module minnow
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: minnow_model, minnow_predictor

  integer, parameter, public :: minnow_bad_usage = 2, minnow_bad_data = 3, minnow_no_memory = 6

  ! Many threads may share one. Assignment copies the handle, so free only one of the copies.
  type :: minnow_model
    private
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: load, features, outputs, input_name, target_name, class_name
    procedure :: free => free_model
  end type

  ! Each thread needs its own, and the model must outlive it.
  type :: minnow_predictor
    private
    type(c_ptr) :: handle = c_null_ptr
    ! Room for a block of samples, as the library lays them out:
    real(c_float), allocatable :: x(:, :)          ! (features, block)
    real(c_float), allocatable :: y(:, :)          ! (outputs, block)
    real(c_double), allocatable :: exact(:, :)     ! (outputs, block)
    real(c_float), allocatable :: slopes(:, :, :)  ! (features, outputs, block)
  contains
    procedure :: create
    generic :: run => run_float, run_floats, run_double, run_doubles
    generic :: derive => derive_float, derive_floats, derive_double, derive_doubles
    procedure :: free => free_predictor
    procedure, private :: run_float, run_floats, run_double, run_doubles
    procedure, private :: derive_float, derive_floats, derive_double, derive_doubles
  end type

  type, bind(c) :: column
    type(c_ptr) :: name
    integer(c_size_t) :: position
    logical(c_bool) :: categorical
  end type

  abstract interface
    pure integer(c_size_t) function counter(pointer) bind(c)
      import
      type(c_ptr), value :: pointer
    end function
    type(c_ptr) function getter(model, index) bind(c)
      import
      type(c_ptr), value :: model
      integer(c_size_t), value :: index
    end function
    subroutine releaser(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface
  procedure(counter), bind(c, name="strlen") :: c_length
  procedure(counter), bind(c, name="minnow_model_features") :: c_features
  procedure(counter), bind(c, name="minnow_model_outputs") :: c_outputs
  procedure(getter), bind(c, name="minnow_model_input") :: c_input
  procedure(getter), bind(c, name="minnow_model_target") :: c_target
  procedure(getter), bind(c, name="minnow_model_class") :: c_class
  procedure(releaser), bind(c, name="minnow_model_free") :: c_free_model
  procedure(releaser), bind(c, name="minnow_predictor_free") :: c_free_predictor

  interface
    type(c_ptr) function c_error() bind(c, name="minnow_error")
      import
    end function
    integer(c_int) function c_load(path, model) bind(c, name="minnow_model_load")
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: model
    end function
    integer(c_int) function c_create(model, predictor) bind(c, name="minnow_predictor_create")
      import
      type(c_ptr), value :: model
      type(c_ptr), intent(out) :: predictor
    end function
    integer(c_int) function c_run(predictor, x, rows, y) bind(c, name="minnow_predictor_run_double")
      import
      type(c_ptr), value :: predictor
      real(c_float), intent(in) :: x(*)
      integer(c_size_t), value :: rows
      real(c_double), intent(out) :: y(*)
    end function
    integer(c_int) function c_derive(predictor, x, rows, y, slopes) &
        bind(c, name="minnow_predictor_derive")
      import
      type(c_ptr), value :: predictor
      real(c_float), intent(in) :: x(*)
      integer(c_size_t), value :: rows
      real(c_float), intent(out) :: y(*), slopes(*)
    end function
  end interface

contains

  ! ---- Strings and failures. Text is passed as an argument, and never as a function's result of
  ! deferred length, whose length gfortran keeps in a static variable that threads would share. ----

  subroutine read_string(pointer, text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    text = ""
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, letters, [c_length(pointer)])
    text = transfer(letters, repeat(" ", size(letters)))
  end subroutine

  subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (.not. present(stat)) then
      write (error_unit, "(2a)") "minnow: ", message
      error stop 1
    end if
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Passes on the status of a call of the library's, whose rows began at sample `first`.
  subroutine report(status, first, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(in) :: first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    character(40) :: offset
    if (present(stat)) stat = 0
    if (status == 0) return
    call read_string(c_error(), message)
    offset = ""
    if (first > 1) write (offset, "(a, i0, a)") " (row 1 is sample ", first, ")"
    call fail(int(status), message // trim(offset), stat, errmsg)
  end subroutine

  ! ---- Models. The library computes with NaN, so each call of it turns floating-point traps off,
  ! and afterwards restores them and the exception flags. ----

  ! Trailing blanks of `path` are ignored, as by OPEN.
  subroutine load(self, path, stat, errmsg)
    use, intrinsic :: ieee_exceptions
    class(minnow_model), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(ieee_status_type) :: callers
    integer(c_int) :: status
    call self%free()
    call ieee_get_status(callers)
    call ieee_set_halting_mode(ieee_all, .false.)
    status = c_load(trim(path) // c_null_char, self%handle)
    call ieee_set_status(callers)
    call report(status, 1, stat, errmsg)
  end subroutine

  subroutine free_model(self)
    class(minnow_model), intent(inout) :: self
    call c_free_model(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! The numbers in a sample. Both counts are 0 until the model is loaded.
  pure integer function features(self)
    class(minnow_model), intent(in) :: self
    features = 0
    if (c_associated(self%handle)) features = int(c_features(self%handle))
  end function

  pure integer function outputs(self)
    class(minnow_model), intent(in) :: self
    outputs = 0
    if (c_associated(self%handle)) outputs = int(c_outputs(self%handle))
  end function

  ! What `get` gives for an index from 1; null if that is out of range.
  type(c_ptr) function item(self, get, index)
    class(minnow_model), intent(in) :: self
    procedure(getter) :: get
    integer, intent(in) :: index
    item = c_null_ptr
    if (c_associated(self%handle) .and. index >= 1) item = get(self%handle, index - 1_c_size_t)
  end function

  type(c_ptr) function name_of(pointer)
    type(c_ptr), intent(in) :: pointer
    type(column), pointer :: found
    name_of = c_null_ptr
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, found)
    name_of = found%name
  end function

  ! The names of the training table's columns, and of the classes. Each is "" if there is none.
  function input_name(self, index) result(name)
    class(minnow_model), intent(in) :: self
    integer, intent(in) :: index
    character(:), allocatable :: name
    call read_string(name_of(item(self, c_input, index)), name)
  end function

  function target_name(self, index) result(name)
    class(minnow_model), intent(in) :: self
    integer, intent(in) :: index
    character(:), allocatable :: name
    call read_string(name_of(item(self, c_target, index)), name)
  end function

  function class_name(self, index) result(name)
    class(minnow_model), intent(in) :: self
    integer, intent(in) :: index
    character(:), allocatable :: name
    call read_string(item(self, c_class, index), name)
  end function

  ! ---- Predictors ----

  ! All that a predictor needs is allocated here.
  subroutine create(self, model, stat, errmsg)
    use, intrinsic :: ieee_exceptions
    class(minnow_predictor), intent(inout) :: self
    type(minnow_model), intent(in) :: model
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, parameter :: block_floats = 2**16, most_samples = 256
    type(ieee_status_type) :: callers
    integer(c_int) :: status
    integer :: n, m, samples, refused
    call self%free()
    if (.not. c_associated(model%handle)) then
      call fail(minnow_bad_usage, "the model is not loaded", stat, errmsg)
      return
    end if
    n = model%features()
    m = model%outputs()
    samples = max(1, min(most_samples, block_floats / n / m))
    allocate (self%x(n, samples), self%y(m, samples), self%exact(m, samples), &
              self%slopes(n, m, samples), stat=refused)
    if (refused /= 0) then
      call fail(minnow_no_memory, "out of memory", stat, errmsg)
      return
    end if
    call ieee_get_status(callers)
    call ieee_set_halting_mode(ieee_all, .false.)
    status = c_create(model%handle, self%handle)
    call ieee_set_status(callers)
    call report(status, 1, stat, errmsg)
  end subroutine

  subroutine free_predictor(self)
    class(minnow_predictor), intent(inout) :: self
    call c_free_predictor(self%handle)
    self%handle = c_null_ptr
    if (allocated(self%x)) deallocate (self%x)
    if (allocated(self%y)) deallocate (self%y)
    if (allocated(self%exact)) deallocate (self%exact)
    if (allocated(self%slopes)) deallocate (self%slopes)
  end subroutine

  logical function has_shape(name, found, wanted, stat, errmsg)
    character(*), intent(in) :: name
    integer, intent(in) :: found(:), wanted(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(48) :: texts(2)
    has_shape = all(found == wanted)
    if (present(stat)) stat = 0
    if (has_shape) return
    write (texts(1), "(*(i0, :, ', '))") found
    write (texts(2), "(*(i0, :, ', '))") wanted
    call fail(minnow_bad_usage, name // " has the shape (" // trim(texts(1)) // &
              "), but the model needs (" // trim(texts(2)) // ")", stat, errmsg)
  end function

  ! Whether arrays of those shapes suit the predictor. One sample's have no last axis.
  logical function fits(self, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(in) :: self
    integer, intent(in) :: x(:), y(:)
    integer, intent(in), optional :: jacobian(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: wanted(3), rank
    fits = c_associated(self%handle)
    if (.not. fits) then
      call fail(minnow_bad_usage, "the predictor is not created", stat, errmsg)
      return
    end if
    rank = size(x)
    wanted = [size(self%y, 1), size(self%x, 1), x(rank)]
    fits = has_shape("x", x, wanted(2:rank + 1), stat, errmsg)
    if (fits) fits = has_shape("y", y, wanted(1:2 * rank - 1:2), stat, errmsg)
    if (fits .and. present(jacobian)) &
      fits = has_shape("jacobian", jacobian, wanted(:rank + 1), stat, errmsg)
  end function

  ! Takes the first `count` samples of self%x, the caller's from `first` on, to self%exact, and if
  ! it `derives` to self%slopes. Returns whether that worked.
  logical function ran(self, first, count, derives, stat, errmsg)
    use, intrinsic :: ieee_exceptions
    class(minnow_predictor), intent(inout) :: self
    integer, intent(in) :: first, count
    logical, intent(in) :: derives
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(ieee_status_type) :: callers
    integer(c_int) :: status
    call ieee_get_status(callers)
    call ieee_set_halting_mode(ieee_all, .false.)
    status = c_run(self%handle, self%x, int(count, c_size_t), self%exact)
    if (derives .and. status == 0) &
      status = c_derive(self%handle, self%x, int(count, c_size_t), self%y, self%slopes)
    call ieee_set_status(callers)
    call report(status, first, stat, errmsg)
    ran = status == 0
  end function

  ! Any number of samples, a block at a time: jacobian(i, j, k) = d y(i, k) / d x(j, k).
  subroutine pass_floats(self, samples, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    integer, intent(in) :: samples
    real(c_float), intent(in) :: x(size(self%x, 1), samples)
    real(c_float), intent(out) :: y(size(self%y, 1), samples)
    real(c_float), intent(out), optional :: jacobian(size(self%y, 1), size(self%x, 1), samples)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: done, count, k
    if (present(stat)) stat = 0
    do done = 0, samples - 1, size(self%x, 2)
      count = min(size(self%x, 2), samples - done)
      self%x(:, :count) = x(:, done + 1:done + count)
      if (.not. ran(self, done + 1, count, present(jacobian), stat, errmsg)) return
      y(:, done + 1:done + count) = real(self%exact(:, :count), c_float)
      do k = 1, merge(count, 0, present(jacobian))
        jacobian(:, :, done + k) = transpose(self%slopes(:, :, k))
      end do
    end do
  end subroutine

  subroutine pass_doubles(self, samples, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    integer, intent(in) :: samples
    real(c_double), intent(in) :: x(size(self%x, 1), samples)
    real(c_double), intent(out) :: y(size(self%y, 1), samples)
    real(c_double), intent(out), optional :: jacobian(size(self%y, 1), size(self%x, 1), samples)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: done, count, k
    if (present(stat)) stat = 0
    do done = 0, samples - 1, size(self%x, 2)
      count = min(size(self%x, 2), samples - done)
      self%x(:, :count) = real(x(:, done + 1:done + count), c_float)
      if (.not. ran(self, done + 1, count, present(jacobian), stat, errmsg)) return
      y(:, done + 1:done + count) = self%exact(:, :count)
      do k = 1, merge(count, 0, present(jacobian))
        jacobian(:, :, done + k) = transpose(self%slopes(:, :, k))
      end do
    end do
  end subroutine

  ! ---- run and derive, for each kind and rank ----

  subroutine run_float(self, x, y, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_float), intent(in) :: x(:)
    real(c_float), intent(out) :: y(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), stat=stat, errmsg=errmsg)) &
      call pass_floats(self, 1, x, y, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine run_floats(self, x, y, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_float), intent(in) :: x(:, :)
    real(c_float), intent(out) :: y(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), stat=stat, errmsg=errmsg)) &
      call pass_floats(self, size(x, 2), x, y, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine run_double(self, x, y, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), stat=stat, errmsg=errmsg)) &
      call pass_doubles(self, 1, x, y, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine run_doubles(self, x, y, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_double), intent(in) :: x(:, :)
    real(c_double), intent(out) :: y(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), stat=stat, errmsg=errmsg)) &
      call pass_doubles(self, size(x, 2), x, y, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine derive_float(self, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_float), intent(in) :: x(:)
    real(c_float), intent(out) :: y(:), jacobian(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), shape(jacobian), stat, errmsg)) &
      call pass_floats(self, 1, x, y, jacobian, stat, errmsg)
  end subroutine

  subroutine derive_floats(self, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_float), intent(in) :: x(:, :)
    real(c_float), intent(out) :: y(:, :), jacobian(:, :, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), shape(jacobian), stat, errmsg)) &
      call pass_floats(self, size(x, 2), x, y, jacobian, stat, errmsg)
  end subroutine

  subroutine derive_double(self, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:), jacobian(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), shape(jacobian), stat, errmsg)) &
      call pass_doubles(self, 1, x, y, jacobian, stat, errmsg)
  end subroutine

  subroutine derive_doubles(self, x, y, jacobian, stat, errmsg)
    class(minnow_predictor), intent(inout) :: self
    real(c_double), intent(in) :: x(:, :)
    real(c_double), intent(out) :: y(:, :), jacobian(:, :, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (fits(self, shape(x), shape(y), shape(jacobian), stat, errmsg)) &
      call pass_doubles(self, size(x, 2), x, y, jacobian, stat, errmsg)
  end subroutine
end module
