"""Bounded traffic for tests, run as a script inside a namespace that the test made."""

import math
import select
import socket
import sys
import time

PORT = 9000
_LINGER_S = 0.2
# From linux/udp.h.
_UDP_SEGMENT = 103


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
    """Ask memcached over UDP at each RATE:SECONDS in turn, never waiting for a reply to send.

    TCP would merge the requests that wait behind a delay, and packets would then be no measure of
    load. At the end it prints each request's phase and its latency in µs, or inf for no reply.
    """
    due_s, numbers, end_s = [], [], 0.0
    for number, phase in enumerate(phases):
        rate_rps, time_s = map(float, phase.split(":"))
        due_s += [end_s + n / rate_rps for n in range(round(rate_rps * time_s))]
        numbers += [number] * (len(due_s) - len(numbers))
        end_s += time_s
    latencies_us, waiting, sent = [math.inf] * len(due_s), {}, 0
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.connect((address, int(port)))
        origin_s = time.monotonic()
        while (now_s := time.monotonic() - origin_s) < end_s + _LINGER_S or sent < len(due_s):
            wait_s = (due_s[sent] if sent < len(due_s) else end_s + _LINGER_S) - now_s
            if select.select([client], [], [], max(wait_s, 0))[0]:
                request, sent_s = waiting.pop(client.recv(100)[:2])
                latencies_us[request] = (time.monotonic() - sent_s) * 1e6
            elif sent < len(due_s):
                tag = (sent % 2**16).to_bytes(2, "big")
                waiting[tag] = sent, time.monotonic()
                # After the tag, memcached's header says that this is datagram 0 of 1.
                client.send(tag + b"\0\0\0\1\0\0get key\r\n")
                sent += 1
    for number, latency_us in zip(numbers, latencies_us, strict=True):
        print(number, f"{latency_us:.1f}")


def batches(address, count):
    """Send 64 datagrams at a time, each with as many hops to live as IP allows."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
        sender.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, 1)
        for _ in range(int(count)):
            sender.sendto(bytes(64), (address, PORT))
            time.sleep(0.1)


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
