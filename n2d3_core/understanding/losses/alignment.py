"""L_ca: tiles that the teacher finds alike should have like features."""

from torch import Tensor


def alignment_loss(tiles: Tensor, similarity: Tensor, temperature: float = 0.1) -> Tensor:
    """Cross-entropy between the row-softmaxed self-similarities of the tiles and the teacher.

    Tiles are unit vectors (B, T, D), and `similarity` holds the teacher's cosines (B, T, T).
    """
    wanted = (similarity / temperature).softmax(2)
    return -(wanted * (tiles @ tiles.mT / temperature).log_softmax(2)).sum(2).mean()
