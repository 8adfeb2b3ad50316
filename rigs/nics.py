"""Stand-ins for NIC drivers, each written from its get_coalesce and set_coalesce in Linux 6.12.

`reported` is what the driver tells ethtool. `interrupt_us` is what its hardware then does, which
no real driver tells.
"""

import errno
import os

from jouletrace.collector.knobs import ethtool
from rigs.machines import put

_USECS = ("rx-usecs", "tx-usecs")
_FRAMES = ("rx-frames", "tx-frames")
_FLAGS = ("adaptive-rx", "adaptive-tx")


def _refuse(is_wrong, number=errno.EINVAL):
    if is_wrong:
        raise OSError(number, os.strerror(number))


class _Model:
    # supported_coalesce_params. The kernel refuses any other field that is not 0.
    supported = ()
    defaults = ()

    def __init__(self, host, name, values):
        self.host, self.name = host, name
        self.values = dict.fromkeys(ethtool.FIELDS, 0) | dict(self.defaults) | values

    def reported(self):
        return dict(self.values)

    def write(self, asked):
        _refuse(any(asked[n] for n in asked if n not in self.supported), errno.EOPNOTSUPP)
        self.set(asked)

    def set(self, asked):
        self.values = dict(asked)

    def interrupt_us(self, packets_per_us):
        """The time between a queue's interrupts under traffic both ways. None if it adapts."""
        if any(self.values[flag] for flag in _FLAGS):
            return None
        limits = [self.values[name] for name in _USECS]
        return min(limits + [self.values[n] / packets_per_us for n in _FRAMES if self.values[n]])


class Ixgbe(_Model):
    """With one vector for both ways of a queue, as it usually has."""

    supported, defaults = _USECS, (("rx-usecs", 1),)

    def set(self, asked):
        _refuse(asked["tx-usecs"] or asked["rx-usecs"] > 1022)
        if len({us != 1 and us < 10 for us in (asked["rx-usecs"], self.values["rx-usecs"])}) > 1:
            put(self.host, {f"/sys/class/net/{self.name}/carrier": 0})
        super().set(asked)

    def interrupt_us(self, packets_per_us):
        usecs = self.values["rx-usecs"]
        return None if usecs == 1 else (usecs << 2 & 0xFF8) >> 2


class E1000e(_Model):
    supported, defaults = ("rx-usecs",), (("rx-usecs", 3),)

    def set(self, asked):
        usecs = asked["rx-usecs"]
        _refuse(usecs > 10_000 or usecs == 2 or 4 < usecs < 10)
        super().set(asked | {"rx-usecs": 10**6 // (10**6 // usecs & ~3) if usecs > 4 else usecs})

    def interrupt_us(self, packets_per_us):
        return None if 0 < self.values["rx-usecs"] <= 4 else self.values["rx-usecs"]


class Ice(_Model):
    supported = (*_USECS, *_FLAGS, "rx-usecs-high")
    defaults = (*((name, 50) for name in _USECS), *((flag, 1) for flag in _FLAGS))

    def set(self, asked):
        for usecs, flag in zip(_USECS, _FLAGS, strict=True):
            _refuse(asked[usecs] > 8160 or (asked[flag] and asked[usecs] != self.values[usecs]))
            self.values |= {flag: asked[flag], usecs: asked[usecs]}

    def interrupt_us(self, packets_per_us):
        usecs = super().interrupt_us(packets_per_us)
        return usecs and usecs & 0x1FFE


class I40e(Ice):
    def set(self, asked):
        super().set(asked)
        self.values |= {name: self.values[name] & 0x1FFE for name in _USECS}


class Mlx5(_Model):
    supported = (*_USECS, *_FRAMES, *_FLAGS)
    defaults = (
        *(("rx-usecs", 8), ("rx-frames", 128), ("tx-usecs", 8), ("tx-frames", 128)),
        *((flag, 1) for flag in _FLAGS),
    )

    def set(self, asked):
        too_high = any(asked[n] > 4095 for n in _USECS) or any(asked[n] > 65535 for n in _FRAMES)
        _refuse(too_high, errno.ERANGE)
        for usecs, frames, flag, fixed in zip(_USECS, _FRAMES, _FLAGS, (3, 16), strict=True):
            if asked[flag] != self.values[flag]:
                self.values[usecs], self.values[frames] = (8, 128) if asked[flag] else (fixed, 32)
            elif not asked[flag]:
                self.values |= {usecs: asked[usecs], frames: asked[frames]}
            self.values[flag] = asked[flag]


class Bnxt(_Model):
    _DURING_IRQ = tuple(f"{name}-irq" for name in (*_USECS, *_FRAMES))
    supported = (*_USECS, *_FRAMES, *_DURING_IRQ, "stats-block-usecs", "adaptive-rx")
    defaults = (
        *(("rx-usecs", 10), ("rx-frames", 15), ("tx-usecs", 28), ("tx-frames", 30)),
        *zip(_DURING_IRQ, (1, 2, 1, 2), strict=True),
        ("stats-block-usecs", 10**6),
    )
    _FLAG_DIM = 0x2000000

    def reported(self):
        return self.values | {"adaptive-rx": self.values["adaptive-rx"] * self._FLAG_DIM}

    def set(self, asked):
        if self.values["adaptive-rx"] and not asked["adaptive-rx"]:
            self.values["adaptive-rx"] = 0
        else:
            super().set(asked | {"adaptive-rx": int(bool(asked["adaptive-rx"]))})

    def interrupt_us(self, packets_per_us):
        usecs = super().interrupt_us(packets_per_us)
        return usecs and min(usecs, 64 / packets_per_us)


class Tg3(_Model):
    supported, defaults = (*_USECS, *_FRAMES), (("rx-usecs", 20), ("rx-frames", 5))

    def set(self, asked):
        _refuse(not asked["rx-usecs"])
        super().set(asked)


class VirtioNet(_Model):
    """With a device that has no coalescing."""

    supported, defaults = _FRAMES, (("rx-frames", 1),)


MODELS = {
    "ixgbe": Ixgbe,
    "e1000e": E1000e,
    "ice": Ice,
    "i40e": I40e,
    "mlx5_core": Mlx5,
    "bnxt_en": Bnxt,
    "tg3": Tg3,
    "virtio_net": VirtioNet,
}


def add_nic(monkeypatch, host, driver, name="test0", **values):
    """Give an interface of the tree a driver, whose model takes the place of the ethtool ioctl."""
    folder = f"/sys/class/net/{name}"
    put(host, {f"{folder}/{file}": 0 for file in ("gro_flush_timeout", "napi_defer_hard_irqs")})
    put(host, {f"{folder}/carrier": 1})
    host.path(f"/sys/bus/pci/drivers/{driver}").mkdir(parents=True, exist_ok=True)
    host.path(f"{folder}/device").mkdir()
    host.path(f"{folder}/device/driver").symlink_to(host.path(f"/sys/bus/pci/drivers/{driver}"))
    nic = MODELS[driver](host, name, {key.replace("_", "-"): n for key, n in values.items()})
    read, write = ethtool.read_coalescing, ethtool.write_coalescing
    monkeypatch.setattr(
        ethtool, "read_coalescing", lambda h, at: nic.reported() if at == name else read(h, at)
    )
    monkeypatch.setattr(
        ethtool,
        "write_coalescing",
        lambda h, at, asked: nic.write(asked) if at == name else write(h, at, asked),
    )
    return nic


def stack(host, upper, *lower):
    """Put a bridge, bond or VLAN on top of some interfaces."""
    folder = f"/sys/class/net/{upper}"
    put(host, {f"{folder}/{file}": 0 for file in ("gro_flush_timeout", "napi_defer_hard_irqs")})
    for name in lower:
        host.path(f"{folder}/lower_{name}").symlink_to(f"../{name}")
