import copy
import operator
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import claims

two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def test_a_claim_grows_shrinks_and_retreats():
    with claims.invade("cores(9) || cores(1)") as claim:
        assert (claim.cores, claim.places, claim.alternative) == (1, 1, 1)
        assert claims.current() is claim
        claim.reinvade("cores(1,all)")
        assert [claim.place(i).cores for i in range(claim.places)] == [2, 2]
        claim.reinvade("cores(1)", sticky=True)
        assert claim.places == 2
        claim.reinvade()
        assert claim.places == 1
    assert claim.cores == 0 and claims.current() is None
    claim.retreat()
    with pytest.raises(claims.Invalid):
        claim.zeros(3)


def test_refusals_name_their_cause(claim):
    with pytest.raises(claims.NotEnoughResources):
        claims.invade("cores(1)")
    with pytest.raises(claims.Invalid, match="corse"):
        claims.invade("corse(1)")
    with pytest.raises(claims.NoSuchPlace, match="no place 2"):
        claim.at(2, print)
    for buffer, cause in (b"a", "writable"), (np.zeros(4)[::2], "contiguous"):
        with pytest.raises((BufferError, ValueError), match=cause):
            claim.echo(1, buffer)
    assert claims.current() is claim


def test_claims_retreat_in_any_order():
    first, second = claims.invade("cores(1)"), claims.invade("cores(1)")
    assert claims.current() is second
    first.retreat()
    assert claims.current() is second
    second.retreat()
    assert claims.current() is None


def test_other_threads_can_use_a_claim_of_one_core():
    with claims.invade("cores(1)") as claim, ThreadPoolExecutor(2) as pool:
        sums = pool.map(lambda n: claim.array(np.arange(n)).sum(), range(1, 9))
        assert list(sums) == [n * (n - 1) // 2 for n in range(1, 9)]
        assert claims.current() is claim and claim.at(0, operator.neg, 1) == -1


def test_a_waiting_invade_lets_other_threads_run(claim):
    granted = []
    waiter = threading.Thread(target=lambda: granted.append(claims.invade("cores(1) && wait(60s)")))
    waiter.start()
    claim.reinvade("cores(3)")
    waiter.join()
    assert granted[0].cores == 1
    granted[0].retreat()


def test_another_thread_can_free_the_cores_that_the_main_one_waits_for(claim):
    retreat = threading.Timer(0.02, claim.retreat)
    retreat.start()
    with claims.invade("cores(4) && wait(60s)") as second:
        assert (claim.cores, second.cores) == (0, 4)
    retreat.join()


STARTED, SHRUNK = threading.Event(), threading.Event()


def fill_after_the_change(x):
    STARTED.set()
    SHRUNK.wait()
    x.fill(1)
    return x.sum()


def test_a_thread_s_call_goes_on_when_the_claim_shrinks_to_one_core():
    with claims.invade("cores(2) && places(1)") as claim, ThreadPoolExecutor(1) as pool:
        result = pool.submit(claim.at, 0, fill_after_the_change, claim.zeros(100000))
        STARTED.wait()
        claim.reinvade("cores(1)")
        SHRUNK.set()
        assert result.result(60) == 100000


def test_a_called_function_can_wait_for_a_thread_that_needs_its_core(script):
    script(
        """
        import sys, threading, claims
        from concurrent.futures import ThreadPoolExecutor

        def start_and_wait(x):
            with ThreadPoolExecutor(1) as pool:
                return x.sum() + pool.submit(x.sum).result() + x.sum()

        def wait_for_older_thread(x):
            return sys.pool.submit(x.sum).result()

        def wait_for_other_place(claim):
            if claims.here() == 1:
                return claim.at(0, lambda: sys.lock.release())
            return sys.lock.acquire()

        sys.lock = threading.Lock()
        for want in "cores(1)", "cores(2) && places(2)":
            with claims.invade(want) as claim:
                x = claim.array([1, 2])
                if claim.places == 2:
                    sys.lock.acquire()
                    assert claim.everywhere(wait_for_other_place, claim) == [True, None]
                assert claim.at(-1, start_and_wait, x) == 9
                with ThreadPoolExecutor(1) as sys.pool:
                    sys.pool.submit(int).result()
                    claim.reinvade(want + " && exclusive")
                    assert claim.at(-1, wait_for_older_thread, x) == 3
        """
    )


def test_calls_return_copies_of_any_size(claim):
    assert claim.everywhere(claims.here) == [0, 1]
    assert claim.at(-1, int, "11", base=2) == 3
    for value in None, True, 1 << 70, -0.0, 1j, "\udc80é", np.float64(2), bytearray(1):
        back = claim.at(1, copy.copy, value)
        assert (type(back), repr(back)) == (type(value), repr(value))
    for size in 0, 80, 1000, 1 << 20:
        assert claim.at(1, bytes, size) == bytes(size)
        assert claim.at(1, len, bytes(size)) == size
    assert claim.at(1, lambda: claim.at(0, claims.here) + 10 * claims.here()) == 10


class Awkward(Exception):
    def __init__(self, code, *, detail):
        super().__init__(f"code {code}")
        self.detail, self.lock = detail, threading.Lock()


def fail():
    raise Awkward(7, detail="x" * 2000)


def test_exceptions_come_back_as_they_were_raised(claim):
    with pytest.raises(Awkward, match="^code 7$") as caught:
        claim.at(1, fail)
    assert caught.value.detail == "x" * 2000 and "in fail" in str(caught.value.__cause__)
    with pytest.raises(FileNotFoundError) as caught:
        claim.everywhere(open, "/no/such/file")
    assert caught.value.filename == "/no/such/file"
    with pytest.raises(StopIteration):
        claim.everywhere(next, iter([]))
    with pytest.raises(TypeError, match="pickle"):
        claim.at(1, threading.Lock)


@two_cores
def test_pools_follow_the_claim(script):
    script(
        """
        import multiprocessing, os, signal, threading
        import claims, joblib, numba, numpy, threadpoolctl

        def pools():
            sizes = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
            return sizes | {numba.get_num_threads()}

        def mask_of_a_job():
            return joblib.Parallel(2)([joblib.delayed(os.sched_getaffinity)(0)])[0]

        def mask_of_a_child():
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply(os.sched_getaffinity, [0])

        def masks():
            return {frozenset(os.sched_getaffinity(thread.native_id)) for thread in threads}

        threads = threading.main_thread(), threading.Thread(target=signal.pause, daemon=True)
        threads[1].start()
        with claims.invade("cores(1)"):
            assert not numba.np.ufunc.parallel._is_initialized  # or a fork would be unsafe
            assert numba.get_num_threads() == 1
        before, whole = pools(), os.sched_getaffinity(0)
        assert numba.get_num_threads() == len(whole)
        with claims.invade("cores(1)") as claim:
            cpus = frozenset(claim.place(0).cpus)
            assert pools() == {1} and masks() == {cpus} and mask_of_a_job() == cpus
            assert joblib.cpu_count() == len(cpus)
            assert claim.at(0, mask_of_a_child) == mask_of_a_child() == cpus
            claim.reinvade("cores(1,2) && places(1)")
            assert pools() == {claim.cores}
            assert (seen := masks()) == {frozenset(claim.place(0).cpus)}, f"{seen} in {claim}"
            claim.reinvade("cores(1,2) && elastic")
            assert pools() == {1}
        assert pools() == before and masks() == {frozenset(whole)} and mask_of_a_job() == whole
        """,
        real=True,
    )


@two_cores
def test_a_fork_after_numba_has_started_in_a_claim_of_one_core_lets_the_program_end(script):
    script(
        """
        import os, claims

        with claims.invade("cores(1)"):
            import numba

            numba.get_num_threads()
            if os.fork() == 0:
                os._exit(0)
            os.wait()
        """,
        real=True,
    )


def test_children_of_a_fork_and_of_multiprocessing_claim_for_themselves(script):
    script(
        """
        import multiprocessing, os, claims

        def work(n):
            assert claims.current() is None
            with claims.invade("cores(1)") as claim:
                return claim.array(range(n)).sum()

        if __name__ == "__main__":
            with claims.invade("cores(1)") as claim:
                x = claim.array([1.0, 2.0])
                part = x.local()
                for method in "fork", "spawn":
                    with multiprocessing.get_context(method).Pool(1) as pool:
                        assert pool.map(work, [3, 4]) == [3, 6]
                child = os.fork()
                if child == 0:
                    assert claim.cores == 0 and list(part) == [1, 2] and work(5) == 10
                else:
                    assert os.waitpid(child, 0)[1] == 0 and x.sum() == 3
        """
    )


def test_ctrl_c_ends_each_kind_of_wait_and_the_program_goes_on(script):
    script(
        """
        import os, signal, threading, time, claims, numpy

        signal.signal(signal.SIGINT, signal.default_int_handler)

        @claims.kernel(c="int usleep(unsigned); usleep(a[0] * a_shape[0]);")
        def slow(a):
            pass

        def spin():
            while True:
                pass

        def interrupted(call, *args):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call(*args)
            except KeyboardInterrupt:
                return True

        slow(numpy.zeros(1))
        for want in "cores(1)", "cores(4)":
            with claims.invade(want) as claim:
                assert interrupted(slow, numpy.full((100000, 1), 10000.0)[:, 0])
                assert interrupted(claim.at, -1, spin)
                assert claim.array([1, 2]).sum() == 3
        with claims.invade("cores(4) && exclusive") as claim:
            assert interrupted(claims.invade, "cores(1) && wait(forever)")
            assert claim.at(1, abs, -1) == 1
        """
    )


def test_ctrl_c_lets_the_work_of_other_threads_finish(script):
    script(
        """
        import os, signal, sys, threading, time, claims, numpy
        from concurrent.futures import ThreadPoolExecutor

        signal.signal(signal.SIGINT, signal.default_int_handler)

        @claims.kernel(c="int usleep(unsigned); usleep(us * a_shape[0]);"
                         "for (int64_t i = 0; i < a_shape[0]; i++) a[i] += 1;")
        def slow(a, us):
            pass

        def keep_counting(x):
            calls = 0
            while not sys.done:
                slow(x, 500)
                calls += 1
            return calls

        def spin():
            sys.started.set()
            while not sys.done:
                time.sleep(0.001)
            return "finished"

        def press(again):
            os.kill(os.getpid(), signal.SIGINT)
            while again and not time.sleep(0.1) and not sys.done:
                os.kill(os.getpid(), signal.SIGINT)

        def interrupted(call, *args, again=False):
            try:
                threading.Timer(0.05, press, [again]).start()
                call(*args)
            except KeyboardInterrupt:
                return True

        slow(numpy.zeros(1), 0)
        sys.started = threading.Event()
        with claims.invade("cores(4) && exclusive") as claim, ThreadPoolExecutor(2) as pool:
            arrays = claim.zeros(100), numpy.zeros(100)
            slow(arrays[0], 0), slow(arrays[1], 0)
            sys.done = False
            counts = [pool.submit(keep_counting, x) for x in arrays]
            assert interrupted(slow, numpy.zeros(100000), 10000)
            assert interrupted(claim.at, 1, spin)
            assert interrupted(claims.invade, "cores(1) && wait(forever)")
            sys.done = True
            for x, count in zip(arrays, counts):
                assert {count.result() + 1} == set(numpy.asarray(x))

            sys.done = False
            sys.started.clear()
            call = pool.submit(claim.at, 1, spin)
            sys.started.wait()
            assert interrupted(slow, numpy.zeros(100000), 10000)
            assert interrupted(claim.at, 0, spin)
            sys.done = True
            assert call.result() == "finished"

            sys.done = False
            sys.started.clear()
            call = pool.submit(claim.at, 1, spin)
            sys.started.wait()
            assert interrupted(claims.invade, "cores(1) && wait(forever)", again=True)
            sys.done = True
        """
    )


def test_a_script_spans_ranks(script, mpirun):
    printed = script(
        """
        import os, claims, numpy as np

        class Mine(Exception):
            pass

        def fail():
            raise Mine("far away", 3)

        @claims.kernel(whole="weights")
        def number(first, a, weights):
            for i in range(len(a)):
                a[i] = (first + i) * weights[1]
                if a[i] > 2500:
                    raise OverflowError("too large")

        with claims.invade("places(2)") as claim:
            assert len(set(claim.everywhere(os.getpid))) == 2
            x = claim.zeros(1000)
            number(x, np.arange(4.0)[::2])
            assert np.array_equal(x, 2 * np.arange(1000))
            assert sum(claim.everywhere(lambda: x.local().sum())) == x.sum()
            assert claim.at(1, bytes, 1 << 20) == bytes(1 << 20)
            for call in lambda: claim.at(1, fail), lambda: number(x, np.array([0.0, 3.0])):
                try:
                    call()
                except (Mine, OverflowError) as error:
                    print(repr(error))
        """,
        launcher=mpirun,
        options=["-m", "claims"],
        NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING="1",  # or it resets mpirun's terminal at exit
    )
    assert printed == "Mine('far away', 3)\nOverflowError('too large')\n"
