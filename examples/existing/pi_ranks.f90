! pi_ranks.c in Fortran.
!
!     mpifort -fopenmp $(pkg-config --variable=fortran_module claims-omp) pi_ranks.f90 \
!         $(pkg-config --libs claims-mpi claims-omp)
!     mpirun --bind-to none -np 2 ./a.out
module quarter_circle
    use mpi_f08
    implicit none
    integer, parameter :: slices = 20, strips = 500000

contains

    real(8) function area_of_slice(slice) result(area)
        integer, intent(in) :: slice
        real(8), parameter :: width = 1d0/slices/strips
        integer :: strip
        area = 0
        !$omp parallel do reduction(+:area)
        do strip = 0, strips - 1
            area = area + sqrt(1 - ((slice*strips + strip + 0.5d0)*width)**2)*width
        end do
    end function

    subroutine solve()
        integer :: rank, ranks, slice
        real(8) :: pi
        call MPI_Comm_rank(MPI_COMM_WORLD, rank)
        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        pi = 0
        do slice = 0, slices - 1
            if (rank == merge(slice, 0, slice < ranks)) pi = pi + 4*area_of_slice(slice)
        end do
        call MPI_Allreduce(MPI_IN_PLACE, pi, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
        if (rank == 0) print '(a, f8.6)', 'pi = ', pi
    end subroutine
end module

program pi_ranks
    use claims
    use quarter_circle
    implicit none
    type(claim_t) :: claim
    integer :: provided
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
    call claim_check(claim_invade('places(1) && elastic', claim))
    call claim_check(claim_infect(claim, solve))
    call claim_check(claim_retreat(claim))
    call MPI_Finalize()
end program
