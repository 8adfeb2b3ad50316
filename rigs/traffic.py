"""Bounded traffic for tests, run as a script inside a namespace that the test made."""

import select
import socket
import sys
import time

PORT = 9000


def send(address, packets, gap_s="0"):
    """Datagrams of varying size that nothing answers but the kernel's rate-limited refusals."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for number in range(int(packets)):
            sender.sendto(b"x" * (20 + number % 500), (address, PORT))
            # Even a sleep of 0 s takes longer than the send.
            if float(gap_s):
                time.sleep(float(gap_s))


def bursts(address, count, packets, gap_s):
    """One datagram starts the receiver's delay, and the rest queue up behind it."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(int(count)):
            for _ in range(1 + int(packets)):
                sender.sendto(b"x", (address, PORT))
            time.sleep(float(gap_s))


def probe(address, port, limit_s):
    """Time requests to memcached, and print each latency in µs."""
    end_s = time.monotonic() + float(limit_s)
    with socket.create_connection((address, int(port)), 60) as connection:
        while (start_s := time.monotonic()) < end_s:
            connection.sendall(b"get key\r\n")
            assert connection.recv(100) == b"END\r\n"
            print(f"{(time.monotonic() - start_s) * 1e6:.1f}", flush=True)
            time.sleep(0.002)


def paced(address, port, *phases):
    """Ask memcached at each RATE:SECONDS in turn, never waiting for a reply to send.

    Prints each request's phase and its latency in µs, at the end. A phase of rate 0 is a pause.
    """
    due_s, numbers, start_s = [], [], 0.0
    for number, phase in enumerate(phases):
        rate_rps, time_s = map(float, phase.split(":"))
        due_s += [start_s + n / rate_rps for n in range(round(rate_rps * time_s))]
        numbers += [number] * (len(due_s) - len(numbers))
        start_s += time_s
    sent_s, answered_s, received = [], [], 0
    with socket.create_connection((address, int(port)), 60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin_s = time.monotonic()
        while (
            len(answered_s) < len(due_s) and (now_s := time.monotonic() - origin_s) < start_s + 60
        ):
            wait_s = due_s[len(sent_s)] - now_s if len(sent_s) < len(due_s) else 1
            if select.select([connection], [], [], max(wait_s, 0))[0]:
                received += len(connection.recv(1 << 16))
                answered_s += [time.monotonic()] * (received // len(b"END\r\n") - len(answered_s))
            elif len(sent_s) < len(due_s):
                sent_s.append(time.monotonic())
                connection.sendall(b"get key\r\n")
        time.sleep(max(0, origin_s + start_s - time.monotonic()))
    for number, sent, answered in zip(numbers, sent_s, answered_s, strict=True):
        print(number, f"{(answered - sent) * 1e6:.1f}")


def burst(address):
    """As fast as they will go, between two silences."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        time.sleep(0.3)
        for _ in range(3000):
            sender.sendto(bytes(64), (address, PORT))
        time.sleep(0.3)


def serve(size_bytes):
    """Answer one TCP connection with a reply that is large enough to be segmented."""
    with socket.create_server(("", PORT)) as listener:
        listener.settimeout(60)
        print("listening", flush=True)
        with listener.accept()[0] as connection:
            connection.sendall(bytes(int(size_bytes)))
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)


def fetch(address):
    with socket.create_connection((address, PORT), 60) as connection:
        while connection.recv(1 << 16):
            pass
    time.sleep(0.3)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
