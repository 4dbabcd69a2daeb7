"""`lossprint predict`: throughput by the formulas."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lossprint.base.estimate import plain
from lossprint.base.units import show_number, show_percent, show_rate
from lossprint.cli import common
from lossprint.cli.common import Format, duration_option, fraction_option, print_table, rate_option, size_option

if TYPE_CHECKING:
    from lossprint.workflows.predict import Prediction

app = typer.Typer()


class Policy(StrEnum):
    """Which flow a full link cuts."""

    RATE_INDEPENDENT = "rate-independent"
    RATE_PROPORTIONAL = "rate-proportional"
    LARGEST_RATE = "largest-rate"
    BEATDOWN = "beatdown"


_COLUMNS: dict[str, tuple[str, Any]] = {
    "formula": ("formula", str),
    "streams": ("streams", str),
    "throughput_bps": ("throughput", show_rate),
    "throughput_low_bps": ("from", show_rate),
    "throughput_high_bps": ("to", show_rate),
    "utilisation": ("link used", show_percent),
    "limited_by": ("limited by", str),
    "share_taken": ("taken from others", lambda share: show_percent(round(share, 4) + 0)),
    "jain_index": ("Jain's index", show_number),
    "note": ("note", str),
}


@app.command()
def predict(
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model.json, for the loss and whatever else is not given.")
    ] = None,
    rtt: Annotated[float | None, duration_option("--rtt", "The round-trip time.")] = None,
    loss_event_rate: Annotated[
        float | None, fraction_option("--loss-event-rate", "Loss events per packet sent.")
    ] = None,
    loss_every: Annotated[
        float | None, duration_option("--loss-every", "The mean time between one flow's losses, if a clock sets it.")
    ] = None,
    rate: Annotated[float | None, rate_option("--rate", "The link's rate.")] = None,
    streams: Annotated[str, typer.Option(metavar="LIST", help="The stream counts to predict for.")] = "1,2,4,8",
    mss: Annotated[int | None, size_option("--mss", "The segment size.  [default: 1448]")] = None,
    window: Annotated[int | None, size_option("--window", "The most that each stream may have in flight.")] = None,
    competing_flows: Annotated[int, typer.Option(min=0, help="Other flows on the link.")] = 0,
    j: Annotated[float, typer.Option(min=1, help="Each of n fractional streams grows by 1/(j n) packets.")] = 1.0,
    utilisation: Annotated[
        float, fraction_option("--utilisation", "The share of the link to find a stream count for.")
    ] = 0.95,
    policy: Annotated[Policy | None, typer.Option(help="Add the fluid model under this loss policy.")] = None,
    seed: common.SeedOption = 0,
    output: common.FormatOption = Format.TABLE,
) -> None:
    """Predict TCP's throughput on a path, by formula.

    Example: lossprint predict --rtt 70ms --loss-event-rate 0.01% --rate 100Mb/s --streams 1,2,6
    """
    from lossprint.workflows.predict import predict as run

    prediction = run(
        model=model,
        rtt_s=rtt,
        loss_event_rate=loss_event_rate,
        loss_every_s=loss_every,
        rate_bps=rate,
        streams=common.split_list(streams, int, "--streams"),
        mss_bytes=mss,
        window_bytes=window,
        competing_flows=competing_flows,
        j=j,
        utilisation=utilisation,
        policy=policy.value if policy else None,
        seed=seed,
    )
    if output is Format.CSV:
        typer.echo(prediction.throughput.to_csv(index=False), nl=False)
    elif output is Format.JSON:
        rows = prediction.throughput.to_dict("records")
        typer.echo(json.dumps(plain(vars(prediction) | {"throughput": rows}), indent=2))
    else:
        _print(prediction)


def _print(prediction: "Prediction") -> None:
    from lossprint.reports.text.predict import fluid_title, path_line, streams_line

    typer.echo(path_line(rtt_s=prediction.rtt_s, mss_bytes=prediction.mss_bytes, rate_bps=prediction.rate_bps) + "\n")
    rows = plain(prediction.throughput.to_dict("records"))
    shown = {key: column for key, column in _COLUMNS.items() if any(row[key] is not None for row in rows)}
    print_table(
        [title for title, _ in shown.values()],
        [[None if row[key] is None else show(row[key]) for key, (_, show) in shown.items()] for row in rows],
    )
    if prediction.rate_bps:
        typer.echo("\n" + streams_line(prediction.utilisation, prediction.streams_needed))
    if prediction.fluid:
        typer.echo()
        print_table(
            ["streams", "link used", "second moment of a flow", "of their sum", "method", "fixed point"],
            [
                [
                    row.streams,
                    show_percent(row.utilisation),
                    f"{row.flow_second_moment:.4f}",
                    f"{row.aggregate_second_moment:.4f}",
                    "exact" if row.exact else "simulated",
                    row.fixed_point and " ".join(f"{rate:.3f}" for rate in row.fixed_point),
                ]
                for row in prediction.fluid
            ],
            title=fluid_title(prediction.fluid[0].policy),
        )
