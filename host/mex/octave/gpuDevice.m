% D = gpuDevice ()
%
% The device that gpuArrays are on: what WARPKIT_DEVICE names, else GPU 0, else the simulator.
%
% wait (D) computes every gpuArray, and returns when the device has finished.
% reset (D) closes the device. The gpuArrays that were on it give errors from then on.
classdef gpuDevice
  properties (Dependent, SetAccess = private)
    Name
    ComputeCapability
    MultiprocessorCount
    TotalMemory
    % What the gpuArrays leave of the total. Other programs' memory is not counted.
    AvailableMemory
    KernelsCompiled
    KernelsLaunched
  end

  methods
    function D = gpuDevice (index)
      if (nargin > 0 && ! isequal (index, 1))
        error ("warpkit:usage", "gpuDevice: there is one device, which WARPKIT_DEVICE chooses");
      end
      __warpkit__ ("name");
    end

    function wait (~)
      __warpkit__ ("wait");
    end

    function reset (~)
      __warpkit__ ("reset");
    end

    function disp (D)
      printf ("  gpuDevice with properties:\n\n");
      for name = {"Name", "ComputeCapability", "MultiprocessorCount", "TotalMemory", ...
                  "AvailableMemory", "KernelsCompiled", "KernelsLaunched"}
        printf ("%23s: %s\n", name{1}, num2str (D.(name{1})));
      end
    end

    function value = get.Name (D)
      value = __warpkit__ ("name");
    end

    function value = get.ComputeCapability (D)
      value = sprintf ("%.1f", __warpkit__ ("query", "compute_capability") / 10);
    end

    function value = get.MultiprocessorCount (D)
      value = __warpkit__ ("query", "multiprocessors");
    end

    function value = get.TotalMemory (D)
      value = __warpkit__ ("query", "total_memory");
    end

    function value = get.AvailableMemory (D)
      value = __warpkit__ ("query", "total_memory") - __warpkit__ ("query", "memory_in_use");
    end

    function value = get.KernelsCompiled (D)
      value = __warpkit__ ("query", "compiled_kernels");
    end

    function value = get.KernelsLaunched (D)
      value = __warpkit__ ("query", "launched_kernels");
    end
  end
end
