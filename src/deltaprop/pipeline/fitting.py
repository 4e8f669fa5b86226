"""Every model is made here: fit the encoding, choose the recipes, and fit the ensemble."""

from collections.abc import Sequence
from dataclasses import replace

from deltaprop.examples import Examples
from deltaprop.language import translatable
from deltaprop.models.model import Model
from deltaprop.pipeline.encoded_rows import ArrayRows, EncodedRows, ValidatedRows
from deltaprop.pipeline.ensemble_trainer import EnsembleTrainer, build_model, describe_members
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.kernel_members import KernelCandidate, first_few_folds, validate_kernels
from deltaprop.pipeline.member import Member, new_member
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.progress import ProgressBar
from deltaprop.pipeline.selection import Selection, distinct_recipes, select_winners, with_best_epochs
from deltaprop.pipeline.splitting import FoldMasks
from deltaprop.pipeline.warm_start import plan_warm_start, warm_member
from deltaprop.pipeline.weighting import find_unfinished_recipe, weigh_recipes
from deltaprop.recipe import DataShape, EnsemblePlan, Recipe

# Each job has a thousand seeds for its networks. Those that learn from all rows take the upper half.
SEEDS_PER_JOB = 1000
FIRST_REFIT_SEED = 500


def fit_final_model(problem: Problem, job: Job, plan: EnsemblePlan | None = None) -> Model:
    """Returns the model that will be saved.

    It is fitted before the scoring, so that Ctrl-C there can't lose it.
    """
    with job.printer.progress_bar(translatable("Training")) as bar:
        job.model = fit_model(problem, problem.training, bar, plan, is_final=True)
    return job.model


def fit_model(
    problem: Problem,
    examples: Examples,
    bar: ProgressBar,
    plan: EnsemblePlan | None = None,
    is_final: bool = False,
) -> Model:
    """Returns a model of the examples. Only the final model is described, watched, and kept after Ctrl-C."""
    job = problem.job
    # 3. Fit the encoding.
    encoded = problem.encode(examples)
    # 4. Choose the recipes, unless a search has chosen them.
    if job.options.start_from is not None:
        plan = plan_warm_start(job.options.start_from, problem, encoded)
    elif plan is None:
        plan = problem.choose_recipes(examples, encoded)
    # 5. Fit the ensemble. The recipes compete on folds. A small table keeps the winning networks, and a
    # larger one adds refits on all rows. Images have one recipe and no folds, so they get only a refit.
    folds = _validation_folds(plan, problem, examples)
    is_by_time = problem.splitter.kind == "time"
    if is_by_time:  # No network that validated has seen the latest rows, so each makes way for a refit.
        plan = replace(plan, refit_count=max(plan.refit_count, plan.validation_fold_count))
    trainer = EnsembleTrainer(
        problem, encoded, replace(plan, validation_fold_count=len(folds)), bar, is_final
    )
    candidates = _validating_members(plan.recipes, folds, encoded.shape, SEEDS_PER_JOB * job.seed)
    with trainer.keeping_model_so_far():
        if plan.kernel_recipes:
            assert isinstance(encoded, ArrayRows)
            candidates, kernels = _train_with_kernels(candidates, plan, folds, encoded, trainer, problem)
            selection = weigh_recipes(candidates, kernels, encoded, problem.splitter, examples)
        else:
            trainer.train(candidates)
            selection = Selection(select_winners(candidates, encoded, plan.favourites))
        validated = [member for member in selection.members if member.fold is not None]
        refit_members = _refit_members(plan, validated, encoded, problem)
        solved = [member for member in selection.members if member.fold is None]
        members = refit_members + solved if is_by_time else selection.members + refit_members
        earlier = job.options.start_from
        shares = selection.shares_of(members) if earlier is None else earlier.shares
        if is_final:
            job.printer.print_facts(describe_members(members, encoded, job.seed, shares))
        trainer.train(refit_members)
        bar.advance(1)
        model = build_model(members, encoded, problem, shares)
        calibrate(model, problem, examples, selection if is_final else Selection([]), encoded)
    return model


def _train_with_kernels(
    candidates: list[Member],
    plan: EnsemblePlan,
    folds: list[FoldMasks],
    encoded: ArrayRows,
    trainer: EnsembleTrainer,
    problem: Problem,
) -> tuple[list[Member], list[KernelCandidate]]:
    """Trains a table's candidates, adds any that train for longer, and validates the kernel networks."""
    seed = problem.job.seed
    kernels: list[KernelCandidate] = []

    def solve_kernels() -> None:
        kernel_folds = first_few_folds(folds, problem.splitter)
        kernels.extend(validate_kernels(plan.kernel_recipes, encoded, kernel_folds, seed))

    trainer.train(candidates, meanwhile=solve_kernels)
    if trainer.is_final and plan.longer_factor:  # Only the final model has the curves that this goes by.
        unfinished = find_unfinished_recipe(candidates, kernels, encoded)
        problem.unfinished_layers = None if unfinished is None else unfinished.hidden
    for recipe in plan.recipes:
        if recipe.hidden == problem.unfinished_layers:
            recipe = replace(recipe, epochs=plan.longer_factor * recipe.epochs)
            first_seed = SEEDS_PER_JOB * seed + len(candidates)
            longer = _validating_members([recipe], folds, encoded.shape, first_seed)
            trainer.train_longer(longer)
            return candidates + longer, kernels
    return candidates, kernels


def calibrate(
    model: Model, problem: Problem, examples: Examples, winners: Selection, encoded: EncodedRows
) -> None:
    """Corrects any bias of a new model. `winners` are given only for the model that will be saved."""
    if problem.calibration is not None:
        problem.calibration.correct_bias(model, examples)
        problem.calibration.record_validation(winners, encoded)


def _validation_folds(plan: EnsemblePlan, problem: Problem, examples: Examples) -> list[FoldMasks]:
    """Returns the folds that are validated on. Those are the last ones."""
    if not plan.validation_fold_count:
        return []
    return problem.splitter.fold_masks(examples, plan.fold_count)[-plan.validation_fold_count :]


def _validating_members(
    recipes: Sequence[Recipe], folds: list[FoldMasks], shape: DataShape, first_seed: int
) -> list[Member]:
    """Returns one member for each recipe and validation fold."""
    members: list[Member] = []
    for recipe in recipes:
        for fold in folds:
            members.append(new_member(recipe, shape, first_seed + len(members), fold))
    return members


def _refit_members(
    plan: EnsemblePlan, winners: list[Member], encoded: EncodedRows, problem: Problem
) -> list[Member]:
    """Returns the members that learn from all rows.

    The winning recipes take turns, and each gets at least one.
    """
    if not plan.refit_count:
        return []
    recipes = distinct_recipes(winners) or plan.recipes
    if problem.splitter.kind != "random":  # Related rows are soon learnt by heart, however many there are.
        recipes = [with_best_epochs(recipe, winners) for recipe in recipes]
    # Without hidden layers, every refit of a recipe would come out the same.
    are_all_alike = bool(winners) and not any(recipe.hidden for recipe in recipes)
    count = len(recipes) if are_all_alike else max(plan.refit_count, len(recipes))
    members = []
    for number in range(count):
        recipe = recipes[number % len(recipes)]
        seed = SEEDS_PER_JOB * problem.job.seed + FIRST_REFIT_SEED + number
        if plan.start_networks:
            members.append(warm_member(recipe, plan.start_networks[number], seed, problem))
        elif not recipe.epochs:
            assert isinstance(encoded, ValidatedRows)
            members += [guess for guess in encoded.trivial_members(None) if guess.recipe == recipe]
        else:
            members.append(new_member(recipe, encoded.shape, seed))
    return members
