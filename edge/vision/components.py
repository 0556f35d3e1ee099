"""Union-find, for kernels that merge regions."""

from edge.arrays import Array, kernel


@kernel
def root_of(parents: Array, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member
