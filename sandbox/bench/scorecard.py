"""Prints figures beside their targets, and remembers whether one was missed."""


class Scorecard:
    def __init__(self) -> None:
        self.met = True

    def note(self, name: str, figure: str) -> None:
        print(f"  {name:<40}{figure}")

    def at_most(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self._judge(name, value, unit, f"at most {limit:,g}", value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self._judge(name, value, unit, f"at least {limit:,g}", value >= limit)

    def _judge(self, name: str, value: float, unit: str, target: str, met: bool) -> None:
        self.met &= met
        figure = f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
        self.note(name, f"{figure:<14}{target}: {'met' if met else 'MISSED'}")
