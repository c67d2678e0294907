"""From stored messages to a first sentence, and what a million messages take."""

from benchmarks.speed.context import CHANNEL_ID
from benchmarks.speed.measurement import (
    format_duration,
    format_megabytes,
    format_ratio,
    measure_median,
    print_table,
    read_stats,
    run_baseline,
    run_mynah,
)

_SIZES = (200, 2_000, 20_000, 200_000, 400_000, 1_000_000)


def report_timings(context):
    mynah_runs, baseline_runs, rows = {}, {}, []
    for size in sorted(set(map(context.scale_size, _SIZES))):
        database = context.get_database(size)
        mynah_run = mynah_runs[size] = measure_median(
            run_mynah, "generate", "--channel", CHANNEL_ID, database=database
        )
        baseline_run = baseline_runs[size] = measure_median(
            run_baseline, "markovify", database, directory=context.directory
        )
        in_use = read_stats(database, "--channel", CHANNEL_ID)["messages_in_use"]
        time_cells = (
            format_duration(mynah_run.seconds),
            format_duration(baseline_run.seconds),
            format_ratio(baseline_run.seconds / mynah_run.seconds),
        )
        memory_cells = (
            format_megabytes(mynah_run.peak_bytes),
            format_megabytes(baseline_run.peak_bytes),
            format_ratio(baseline_run.peak_bytes / mynah_run.peak_bytes),
        )
        rows.append([context.format_size(size), f"{in_use / size:.0%}", *time_cells, *memory_cells])
    print_table(
        "From stored messages to a first sentence",
        """`mynah generate --channel` under the default memory budget, beside markovify 0.9.4
        (`NewlineText`, order 2, `well_formed=False`) reading the same database. Whole processes,
        median of 3. Memory is the process's peak resident size (`VmHWM`).""",
        ["Messages", "In use", "Time", "markovify", "Ratio", "Memory", "markovify", "Ratio"],
        rows,
    )
    _report_saved_model(context, mynah_runs)
    _report_per_million(context, mynah_runs)
    if not context.options.quick:
        plot_results(mynah_runs, baseline_runs, len(context.real_messages), context.options.plot)


def _report_saved_model(context, mynah_runs):
    size, file = context.scale_size(400_000), context.make_path(".json")
    database = context.get_database(size)
    run_baseline("markovify-save", database, file, directory=context.directory)
    baseline_run = measure_median(run_baseline, "markovify-load", file, directory=context.directory)
    results = {
        "Mynah, from its database": (mynah_runs[size], database),
        "markovify, from its JSON": (baseline_run, file),
    }
    print_table(
        f"From a saved model of {context.format_size(size)} messages",
        "As above, but markovify calls `from_json` on a model that it saved with `to_json`.",
        ["", "Time", "Ratio", "Memory", "Ratio", "Disk"],
        [
            [
                name,
                format_duration(run.seconds),
                format_ratio(baseline_run.seconds / run.seconds),
                format_megabytes(run.peak_bytes),
                format_ratio(baseline_run.peak_bytes / run.peak_bytes),
                format_megabytes(path.stat().st_size),
            ]
            for name, (run, path) in results.items()
        ],
    )
    file.unlink()


def _report_per_million(context, runs):
    rows = []
    for size in list(runs)[-2:]:
        database = context.get_database(size)
        loaded = read_stats(database, "--channel", CHANNEL_ID)
        peak = runs[size].peak_bytes - runs[min(runs)].peak_bytes
        bytes_per_message = [
            size_in_bytes / loaded["messages_in_use"]
            for size_in_bytes in (loaded["memory_bytes"], peak)
        ]
        bytes_per_message.append(database.stat().st_size / size)
        rows.append(
            [
                context.format_size(size),
                *(format_megabytes(value * 1e6) for value in bytes_per_message),
            ]
        )
    print_table(
        "Per million messages",
        "Scaled from one channel. Peak memory is what the run above takes beyond the smallest one.",
        ["Measured at", "Counted against the budget", "Peak memory", "Disk"],
        rows,
    )


def plot_results(mynah_runs, baseline_runs, real_size, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), dpi=130, layout="constrained")
    panels = {
        "Seconds to a first sentence": lambda run: run.seconds,
        "Peak memory, MB": lambda run: run.peak_bytes / 2**20,
    }
    for axes, (title, get_value) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, runs in (("Mynah", mynah_runs), ("markovify 0.9.4", baseline_runs)):
            axes.loglog(list(runs), list(map(get_value, runs.values())), "o-", label=name)
        if max(mynah_runs) > real_size:
            axes.axvspan(real_size, max(mynah_runs) * 1.2, color="0.92", label="synthetic text")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axes.set(title=title, xlabel="Messages in the channel")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path)
