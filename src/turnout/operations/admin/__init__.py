"""Operations that keep workflows healthy: Pulse, delivery, secrets and the doctor."""
