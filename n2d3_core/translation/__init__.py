"""N2D3: unpaired night-to-day translation with degradation-aware contrastive learning."""
