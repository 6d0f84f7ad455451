"""The principal subspace of many samples that stay on a GPU, in single precision. Without a GPU it runs on the CPU."""

import jax
import jax.numpy as jnp

import ridable

sample_count, feature_count = 20000, 100
manifold = ridable.Grassmann(feature_count, 3)

# JAX creates arrays on a GPU if it has one.
samples = jax.random.normal(jax.random.key(1), (sample_count, feature_count)) / jnp.arange(1, feature_count + 1)
start = jnp.asarray(manifold.random_point())

result = ridable.minimize(
    manifold, lambda X: -jnp.sum((samples @ X) ** 2) / sample_count, autodiff="jax", dtype=jnp.float32, start=start
)
print(result)
