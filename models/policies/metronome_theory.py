"""The closed forms of Metronome's paper (§4), which the simulator is checked against."""


def mean_busy_us(vacation_us: float, load: float) -> float:
    """E[B | V]."""
    return vacation_us * load / (1 - load)


def high_load_vacation_cdf(x_us: float, short_us: float, long_us: float, threads: int) -> float:
    """P(V ≤ x), when one thread sleeps T_S and the others are at random points of T_L."""
    return 1.0 if x_us >= short_us else 1 - (1 - x_us / long_us) ** (threads - 1)


def high_load_vacation_us(short_us: float, long_us: float, threads: int) -> float:
    return long_us / threads * (1 - (1 - short_us / long_us) ** threads)


def low_load_vacation_us(short_us: float, threads: int) -> float:
    """E[V], when every thread wins and sleeps T_S."""
    return short_us / threads
