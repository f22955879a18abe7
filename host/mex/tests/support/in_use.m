% The bytes that gpuArrays take on the device.
function bytes = in_use ()
  D = gpuDevice ();
  bytes = D.TotalMemory - D.AvailableMemory;
end
