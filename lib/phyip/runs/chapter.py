"""A chapter's first call: it checks the parameters, labels the page, runs experiments and records claims."""

import ast
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import HTML, display

from phyip import style
from phyip.errors import require_choice
from phyip.runs import cards, ledger, published, shipping
from phyip.runs.claims import Claim, Measured
from phyip.runs.grid import Points, run_grid
from phyip.runs.results import Results
from phyip.runs.scale import plan
from phyip.runs.settings import Settings

ENTRY_KEY, ORDER_KEY, SHIPPED_KEY = "phyip_claim", "phyip_order", "phyip_shipped"
SETTINGS_KEY = "phyip_settings"


def assigned_names(source: str) -> list[str]:
    """The names that a parameters cell assigns. The cell is parsed, never run."""
    nodes = ast.walk(ast.parse(source))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def require_parameters(given: Iterable[str], parameters_cell: str) -> None:
    """Refuse a name that the parameters cell does not define."""
    for name in given:
        require_choice("parameter", name, assigned_names(parameters_cell))


def _variables() -> dict[str, Any]:
    return getattr(get_ipython(), "user_ns", {})


def _several(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


@dataclass(frozen=True)
class Chapter:
    """A running chapter. `start` makes one."""

    name: str
    settings: Settings
    _loaded: list[str] = field(default_factory=list, compare=False, repr=False)

    def grid(self, experiment: Callable[..., Any], points: Points | None = None, /, **axes: Any) -> Results:
        """`run_grid`. An experiment that has a parameter `settings` is given this chapter's."""
        if "settings" in inspect.signature(experiment).parameters:
            axes = {"settings": self.settings} | axes
        return run_grid(experiment, points, **axes)

    def shipped(self, experiment: Callable[..., Any], points: Points | None = None, /, **axes: Any) -> Results:
        """`grid`, for a long experiment whose published results ship with the package. The page says if they are used.

        They are used only for the same experiment, axes, settings and weights, and so never with `retrain`.
        """
        points = None if points is None else list(points)
        path = shipping.place(self.name, experiment, self.settings, [points, axes])
        if shipping.remaking():
            shipping.save(path, self.grid(experiment, points, **axes))
        elif not path.exists():
            return self.grid(experiment, points, **axes)
        results, origin = shipping.load(path)
        name = experiment.__name__
        banner = (
            f'<p class="phyip-banner"><strong>Shipped, and not computed in this build:</strong> <code>{name}</code>, '
            f"{origin}. It is computed again with <code>--retrain</code>, with other parameters, or if you edit it.</p>"
        )
        if self._loaded[-1:] == [name]:
            banner = "<span></span>"  # an experiment in a loop is marked once, and each of its files is recorded
        display(HTML(banner), metadata={SHIPPED_KEY: path.name})
        self._loaded.append(name)
        return results

    def provenance(self, *experiments: Callable[..., Any]) -> str:
        """For a claim's note: a sentence after a space if any of these gave `shipped` results, and else nothing."""
        if any(experiment.__name__ in self._loaded for experiment in experiments):
            return " It rests on results that ship with the models, which --retrain computes again."
        return ""

    def record(
        self,
        claim: Claim,
        *results: Any,
        note: str = "",
        gate: Measured | None = None,
        controls: Mapping[str, Any] | None = None,
        first: Any = None,
        untestable: str = "",
    ) -> None:
        """Measure a claim, show its verdict, and leave its entry in the notebook's output for the ledger.

        The entry lives only in this executed notebook, so a rerun elsewhere cannot change the book.

        Args:
            results: What the claim measures its quantities from. With none it is `not run`, and `note` says why.
            gate: What `Gate.worst` gave for the models, on the cases that are scored.
            controls: For each named control, the results with it in the trained model's place. Several are a tuple.
            first: The results of the claim's first reading, unless only its rule differs. Several are a tuple.
            untestable: Why these models cannot test the claim. Any results are shown, and decide nothing.
        """
        if first is None and results and claim.first and claim.first.conditions:
            first = results
        entry = ledger.entry(
            claim,
            claim.measure(*results) if results else None,
            profile=self.settings.profile,
            chapter=self.name,
            seed=self.settings.seed,
            note=note,
            rerun=published.departure(self.name, _variables()),
            gate=gate,
            controls={name: claim.for_rule(*_several(own)) for name, own in (controls or {}).items()},
            first=None if first is None else claim.as_first_read().for_rule(*_several(first)),
            untestable=untestable,
        )
        # A notebook's file sorts the keys of every dict.
        order = list(entry["measured"] or ())
        display(HTML(cards.card(claim, entry)), metadata={ENTRY_KEY: entry, ORDER_KEY: order})


def start(name: str, *, profile: str, seed: int, device: str, retrain: bool = False) -> Chapter:
    """Check the parameters, set the plot style and say on the page which settings made it."""
    # papermill only warns about a name that the notebook lacks, and would run on with the defaults.
    cells = _variables().get("In", [])
    if len(cells) > 2 and cells[2].startswith("# Parameters\n"):
        require_parameters(assigned_names(cells[2]), cells[1])
    settings = Settings(profile, seed, device, retrain)
    plan.require([], settings)
    style.use()
    # Hugging Face's packages ask tqdm for a notebook widget. Its bar of text serves as well.
    warnings.filterwarnings("ignore", "IProgress not found")
    banner = f"Computed with profile <code>{profile}</code>, seed {seed}, on <code>{settings.device}</code>."
    if retrain:
        banner += " No shipped weights were used."
    if profile == "smoke":
        banner += " <strong>This profile only exercises the code: the numbers on this page mean nothing.</strong>"
    display(HTML(f'<p class="phyip-banner {profile}">{banner}</p>'), metadata={SETTINGS_KEY: True})
    return Chapter(name, settings)
