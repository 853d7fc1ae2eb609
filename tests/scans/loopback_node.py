"""Runs a Dask scheduler or, given its address, a worker, on loopback without an HTTP port. Prints its address."""

import asyncio
import sys

from distributed import Scheduler, Worker
from distributed.http.routing import RoutingApplication
from distributed.node import ServerNode
from tornado.httpserver import HTTPServer


def skip_http_listener(self, *_, **__):
    """Replace `start_http_server`, which listens even with the dashboard disabled."""
    self.http_application = RoutingApplication([])
    self.http_server = HTTPServer(self.http_application)


async def run_node(scheduler=None):
    node_options = {"host": "127.0.0.1", "port": 0, "dashboard": False}
    async with (
        Worker(scheduler, nthreads=1, local_directory=".", **node_options)
        if scheduler
        else Scheduler(**node_options) as node
    ):
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    ServerNode.start_http_server = skip_http_listener
    asyncio.run(run_node(*sys.argv[1:]))
