"""One level of the pyramid: words, topics, and the topics' names."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Array
from edge.vision.classes import FOLIAGE, FRUIT, OTHER
from edge.vision.lda import codebook, gibbs
from edge.vision.lda.seeds import CUE_WEIGHTS, TOPIC_CLASSES, seeds

_SAMPLES = 1500
_K_MEANS_STEPS = 4
_BETA = 0.01
_SEED_WEIGHT = 0.15  # of a word's own tokens
_ALPHA_SHARE = 0.01  # of a document's tokens, for each topic
_MEMORY = 0.5  # of the last frame's topics, against this frame's seeds
_NAME_LOYALTY = 0.1
_CLASS_OF_TOPIC = np.eye(3, dtype=np.float32)[TOPIC_CLASSES]


@dataclass(frozen=True, eq=False)
class Topics:
    """What a stream carries from frame to frame."""

    centres: Array
    by_word: Array
    classes: Array


def fit_level(
    features: Array, cues: Array, documents: Array, sweeps: int, seeded: bool, earlier: Topics | None
) -> tuple[Array, Topics]:
    """Each pixel's share in each class, as height × width × 4, and the topics."""
    shape = cues.shape[1:]
    if seeded:
        features = np.concatenate([features, cues * CUE_WEIGHTS[:, None, None]])
    features, documents = features.reshape(len(features), -1), documents.reshape(len(documents), -1)
    pixels = features.shape[1]
    at = (np.arange(min(_SAMPLES, pixels)) * 7919) % pixels  # a prime stride spreads them over rows and columns
    samples, leanings = features.take(at, axis=1), seeds(cues.reshape(len(cues), -1).take(at, axis=1))

    centres = earlier.centres if earlier else codebook.first_centres(samples, leanings.argmax(axis=1) * seeded)
    for _ in range(1 if earlier else _K_MEANS_STEPS):
        centres, renewed = codebook.improved(centres, samples)
    words = codebook.nearest(features, centres)[0]
    word_seeds = codebook.totals_by(words[at], leanings, codebook.WORDS) + np.float32(1e-3) * (TOPIC_CLASSES == OTHER)
    word_seeds /= word_seeds.sum(axis=1, keepdims=True)

    prior = word_seeds if seeded else np.ones((codebook.WORDS, 3), np.float32)
    if earlier:
        remembered = earlier.by_word / earlier.by_word.sum(axis=1, keepdims=True)
        # A word is remembered only as far as it still looks like the same class, so a new scene takes over at once.
        alike = np.minimum(remembered @ _CLASS_OF_TOPIC, word_seeds @ _CLASS_OF_TOPIC).sum(axis=1, keepdims=True)
        prior = prior + (_MEMORY * alike * ~renewed[:, None]) * (remembered - prior)
    tokens, homes = np.tile(words, len(documents)), documents.ravel()
    beta = _BETA + seeded * _SEED_WEIGHT * np.bincount(tokens, minlength=codebook.WORDS)[:, None] * prior
    alpha = np.repeat(0.1 + _ALPHA_SHARE * np.bincount(homes)[:, None], prior.shape[1], axis=1)
    counts = gibbs.sample(tokens, homes, gibbs.draw_topics(tokens, prior.astype(np.float32)), alpha, beta, sweeps)
    classes = _names(np.maximum(counts.by_word - beta, 0), word_seeds, earlier)
    return gibbs.class_shares(words, documents, counts, classes).reshape(*shape, 4), Topics(
        centres, counts.by_word, classes
    )


def _names(tokens_by_word: Array, word_seeds: Array, earlier: Topics | None) -> Array:
    """A topic is named for what its words look like. Fruit needs a majority, so a frame without any yields none."""
    looks = tokens_by_word.T @ (word_seeds @ _CLASS_OF_TOPIC) / (tokens_by_word.sum(axis=0)[:, None] + 1)
    if earlier:
        looks[np.arange(len(looks)), earlier.classes] += _NAME_LOYALTY
    return np.where(looks[:, FRUIT] > 0.5, FRUIT, np.where(looks[:, FOLIAGE] > looks[:, OTHER], FOLIAGE, OTHER))
