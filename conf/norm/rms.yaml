# Layer norm without the centring
name: rms
