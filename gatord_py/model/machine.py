"""A computer that processes ran on."""

from dataclasses import dataclass, field

from gatord_py.model.series import SeriesSet

HERE = ""  # the key of the machine that made the capture


@dataclass(eq=False)
class Machine:
    """What is not known is None."""

    key: str = HERE  # it tells a capture's machines apart, as two boards may have one name
    name: str | None = None
    cpu_model: str | None = None
    governor: str | None = None
    cores: int | None = None  # how many it has
    series: SeriesSet = field(default_factory=SeriesSet)

    def learn(self, other: "Machine") -> None:
        """Take over what is known in another description of it."""
        self.name, self.cpu_model = other.name or self.name, other.cpu_model or self.cpu_model
        self.governor, self.cores = other.governor or self.governor, other.cores or self.cores
