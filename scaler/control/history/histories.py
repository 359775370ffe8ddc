"""The keepers of all objects, and the few workers that read and write for them."""

import asyncio

from scaler.control.context import Context
from scaler.control.history.keeper import Keeper
from scaler.control.policies import Policies
from scaler.kube.interest import Listener
from scaler.kube.resources import Key
from scaler.turns import Backlog

_WORKERS, _PER_NAMESPACE = 8, 4
#: Seconds for which a closed keeper's history stays in memory. A policy that is made anew finds it there.
_LINGER = 3600


class Histories:
    def __init__(self, context: Context, policies: Policies) -> None:
        self._context, self._policies = context, policies
        self._keepers: dict[Key, Keeper] = {}
        self._expiries: dict[Key, asyncio.TimerHandle] = {}
        self._backlog: Backlog[Keeper] = Backlog(_WORKERS, _PER_NAMESPACE)
        #: Those that are waiting or under way, and whether they have asked since their turn began.
        self._asked: dict[Keeper, bool] = {}

    def open(self, key: Key, wake: Listener) -> Keeper:
        """`key` is the ScaledObject's. `wake` is called when there is news for its next decision."""
        if expiry := self._expiries.pop(key, None):
            expiry.cancel()
        if key not in self._keepers:
            self._keepers[key] = Keeper(self._context, self._policies, key, self._ask)
        self._keepers[key].open(wake)
        return self._keepers[key]

    def close(self, key: Key) -> None:
        self._keepers[key].close()
        self._expiries[key] = asyncio.get_running_loop().call_later(_LINGER, self._forget, key)

    async def run(self) -> None:
        await self._backlog.run(self._work)

    async def drain(self) -> None:
        """Saves all that is new. Time may run out, so those with most to lose go first."""
        for keeper in sorted(self._keepers.values(), key=lambda each: each.saved_at):
            if keeper.key not in self._expiries:
                keeper.flush()
        await self._backlog.drain()

    def _forget(self, key: Key) -> None:
        del self._keepers[key], self._expiries[key]

    def _ask(self, keeper: Keeper) -> None:
        if keeper not in self._asked:
            self._backlog.put(keeper.key[0], keeper)
        self._asked[keeper] = True

    async def _work(self, keeper: Keeper) -> None:
        self._asked[keeper] = False
        await keeper.sync()
        if self._asked.pop(keeper):
            self._ask(keeper)
