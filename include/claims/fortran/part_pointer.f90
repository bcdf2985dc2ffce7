! Fortran has no templates. Implicit typing lets one text serve each type of element.
module claims_pointer_f64
    use claims_irregular
    implicit real(c_double) (e)
    include 'fortran/part_pointer.inc'
end module

module claims_pointer_f32
    use claims_irregular
    implicit real(c_float) (e)
    include 'fortran/part_pointer.inc'
end module

module claims_pointer_i32
    use claims_irregular
    implicit integer(c_int32_t) (e)
    include 'fortran/part_pointer.inc'
end module

module claims_pointer_i64
    use claims_irregular
    implicit integer(c_int64_t) (e)
    include 'fortran/part_pointer.inc'
end module

module claims_pointer_c64
    use claims_irregular
    implicit complex(c_float_complex) (e)
    include 'fortran/part_pointer.inc'
end module

module claims_pointer_c128
    use claims_irregular
    implicit complex(c_double_complex) (e)
    include 'fortran/part_pointer.inc'
end module
