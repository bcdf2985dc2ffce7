# shellcheck shell=bash
# What blocks of the manual name as before= and after=: the state that their text takes for granted.

await_status() {
    until claims status --json | grep -q "$1"; do sleep 0.01; done
}

end_jobs() {
    # shellcheck disable=SC2046 # One word for each job.
    kill $(jobs -p)
    wait
}

await_sleeper() {
    await_status '"held": *5'
}

# start NAME CONSTRAINT: a program of that name that holds a claim, or waits for it.
start() {
    ln -s "$(command -v sleep)" "$1"
    claims run --want "$2" -- "./$1" 100 &
    await_status "\"$1\""
}

queue() {
    start solver 'cores(1,5)' && start render 'cores(1,2) && curve(100,150)' &&
        start batch 'cores(4) && exclusive'
}

end_queue() {
    kill $!
    wait $! || true
}

check_claimsd() {
    until [ -S claimsd.sock ]; do kill -0 $! && sleep 0.01 || return; done
    CLAIMS_MANAGER=$HOME/claimsd.sock claims explain 'cores(1,all)' | grep 'get 6 cores' && end_jobs
}

make_data() {
    seq 5000 >data
}

check_choices() {
    grep -E '^[a-z.]+:[0-9]+@8/2=[a-z0-9]+$' choices
}

# A ParFlow run of 30 x 30 x 6 cells.
make_run() {
    python3 - <<'END'
import struct

def write(name: str, first: float, others: float) -> None:
    header = struct.pack(">3d3i3di9i", 0, 0, 0, 30, 30, 6, 1, 1, 1, 1, 0, 0, 0, 30, 30, 6, 0, 0, 0)
    with open(name, "wb") as file:
        file.write(header + struct.pack(">d", first) + struct.pack(">d", others) * (30 * 30 * 6 - 1))

write("p.pfb", -2.5, 3)
write("run.out.porosity.pfb", 0.3, 0.4)
write("run.out.specific_storage.pfb", 1e-4, 1e-4)
for step in "00010", "00011":
    write(f"run.out.press.{step}.pfb", -2.5, 3)
    write(f"run.out.satur.{step}.pfb", 0.5, 1)
END
}
